//! Sparse and scaled products, narrow floats, and the loads that feed products.

use crate::intrinsics::first_words;

/// Stores the first of `%d`, which starts as `%c`: the lane's number in every element.
fn sum(elements: u32, call: &str) -> String {
    let sum = format!("<{elements} x float>");
    format!(
        "%number = uitofp i32 %id to float
        %first = insertelement {sum} poison, float %number, i32 0
        %c = shufflevector {sum} %first, {sum} poison, <{elements} x i32> zeroinitializer
        %d = call {sum} @llvm.amdgcn.{call}
        %r = extractelement {sum} %d, i32 0
        store float %r, GLOBAL %out"
    )
}

fn plus_lane(product: f32) -> Vec<u32> {
    (0..64u8).map(|lane| (product + f32::from(lane)).to_bits()).collect()
}

#[test]
fn a_sparse_product_has_half_the_terms() {
    let factors = |count: u32| {
        format!("<{count} x half> splat (half 2.0), <{} x half> splat (half 3.0)", 2 * count)
    };
    let smfmac = format!(
        "smfmac.f32.16x16x32.f16({}, <4 x float> %c, i32 u0x44444444, i32 0, i32 0)",
        factors(4)
    );
    for target in [("gfx942", 64), ("gfx950", 64)] {
        assert_eq!(first_words(&sum(4, &smfmac), &target), plus_lane(16.0 * 6.0), "{target:?}");
    }
    let swmmac = format!("swmmac.f32.16x16x32.f16({}, <8 x float> %c, i16 u0x4444)", factors(8));
    assert_eq!(first_words(&sum(8, &swmmac), &("gfx1201", 32)), plus_lane(16.0 * 6.0));
}

#[test]
fn a_scaled_product_takes_each_format() {
    let fp6 = ["u0x08208208", "u0x82082082", "u0x20820820"];
    let fp6 = format!("<i32 {}>", Vec::from_iter(fp6.into_iter().cycle().take(8)).join(", i32 "));
    // Each is all ones.
    let formats = [
        (0, "splat (i32 u0x38383838)"),
        (1, "splat (i32 u0x3c3c3c3c)"),
        (2, &fp6),
        (4, "splat (i32 u0x22222222)"),
    ];
    for ((first, a), (second, b)) in formats.into_iter().zip(formats.into_iter().rev()) {
        // The scales are 2, in byte 0, and 4, in byte 1.
        let call = format!(
            "mfma.scale.f32.16x16x128.f8f6f4(<8 x i32> {a}, <8 x i32> {b}, <4 x float> %c, \
             i32 {first}, i32 {second}, i32 0, i32 128, i32 1, i32 u0x8100)"
        );
        assert_eq!(first_words(&sum(4, &call), &("gfx950", 64)), plus_lane(128.0 * 8.0), "{first}");
    }
}

#[test]
fn four_bit_floats_round_to_even_and_come_back_scaled() {
    let body = "%number = uitofp i32 %id to float
        %bits = call i32 @llvm.amdgcn.cvt.scalef32.pk.fp4.f32(i32 0, float 0.0, float %number, float 8.0, i32 2)
        %pair = call <2 x float> @llvm.amdgcn.cvt.scalef32.pk.f32.fp4(i32 %bits, float 2.0, i32 2)
        %r = extractelement <2 x float> %pair, i32 1
        store float %r, GLOBAL %out";
    let found = first_words(body, &("gfx950", 64));
    for (lane, nearest) in
        [(0, 0.0), (3, 0.5), (6, 1.0), (12, 1.5), (20, 2.0), (23, 3.0), (47, 6.0)]
    {
        assert_eq!(f32::from_bits(found[lane]), 2.0 * nearest, "{lane}");
    }
}

#[test]
fn a_transposing_read_gives_each_lane_a_column() {
    let body = "%lanes = insertelement <4 x i32> poison, i32 %id, i32 0
        %each = shufflevector <4 x i32> %lanes, <4 x i32> poison, <4 x i32> zeroinitializer
        %start = shl <4 x i32> %each, splat (i32 2)
        %places = add <4 x i32> %start, <i32 0, i32 1, i32 2, i32 3>
        %row = trunc <4 x i32> %places to <4 x i16>
        %p = getelementptr <4 x i16>, ptr addrspace(3) @lds, i32 %id
        store <4 x i16> %row, ptr addrspace(3) %p
        %column = call <4 x i16> @llvm.amdgcn.ds.read.tr16.b64(ptr addrspace(3) %p)
        store <4 x i16> %column, GLOBAL %out";
    // Sixteen lanes hold four rows of sixteen.
    let top = (0..64).map(|lane| 64 * (lane / 16) + lane % 16);
    let expected = Vec::from_iter(top.map(|top| top | (top + 16) << 16));
    assert_eq!(first_words(body, &("gfx950", 64)), expected);
}
