use super::{Options, run};
use crate::{Arg, Array, Element, Error, Launch};

/// Runs `body` in one workgroup, and gives each lane's `%r`, or `None` where it is undefined.
fn results(
    prelude: &str,
    body: &str,
    lanes: u32,
    options: Options,
) -> Result<Vec<Option<u32>>, Error> {
    let text = format!(
        "{prelude}
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %r, ptr addrspace(1) %place
          ret void
        }}"
    );
    let mut reader = llvm::Reader::default();
    let module = reader.parse(text.as_bytes(), false).unwrap();
    let out = Arg::Buffer(Array::from_words(Element::U32, vec![0; lanes as usize]));
    let launch =
        Launch { step_limit: 100_000, ..Launch::new("k", [1; 3], [lanes, 1, 1], vec![out]) };
    let output = &run(module, text.as_bytes(), &launch, options)?.buffers[&0];
    let words = output.array.bits().zip(output.undefined.chunks(4));
    Ok(words.map(|(word, undefined)| (undefined == [0; 4]).then_some(word as u32)).collect())
}

fn each_lane(prelude: &str, body: &str, lanes: u32) -> Vec<u32> {
    results(prelude, body, lanes, Options::default())
        .unwrap()
        .into_iter()
        .map(Option::unwrap)
        .collect()
}

/// Instructions are separated by semicolons.
fn one_lane(body: &str) -> Result<Option<u32>, Error> {
    results("", &body.replace(';', "\n"), 1, Options::default()).map(|results| results[0])
}

#[test]
fn arithmetic_at_every_width() {
    for (body, expected) in [
        ("%a = sdiv i7 -63, 5; %r = sext i7 %a to i32", -12i32 as u32),
        (
            "%a = call i24 @llvm.fshl.i24(i24 1193046, i24 -1, i24 28); %r = zext i24 %a to i32",
            0x23456f,
        ),
        (
            "%a = mul i128 18446744073709551615, 18446744073709551615; %b = lshr i128 %a, 64; %r = trunc i128 %b to i32",
            0xffff_fffe,
        ),
        (
            "%a = shl i200 -3, 190; %b = sdiv i200 %a, 2; %c = ashr i200 %b, 189; %r = trunc i200 %c to i32",
            -3i32 as u32,
        ),
        ("%a = bitcast <4 x i1> <i1 1, i1 0, i1 1, i1 1> to i4; %r = zext i4 %a to i32", 13),
        (
            "%r = call i32 @llvm.vector.reduce.smin.v3i32(<3 x i32> <i32 4, i32 -9, i32 1>)",
            -9i32 as u32,
        ),
        ("%r = call i32 @llvm.fptosi.sat.i32.f64(double -1.0e20)", 1 << 31),
        // 2^62 + 2^38 + 1 rounds up, but would round down by way of a double.
        ("%a = uitofp i64 4611686293305294849 to float; %r = bitcast float %a to i32", 0x5e80_0001),
        (
            "%a = fadd bfloat 0xR3F80, 0xR3B81; %b = bitcast bfloat %a to i16; %r = zext i16 %b to i32",
            0x3f81,
        ),
        ("%a = sitofp i32 -7 to fp128; %b = fmul fp128 %a, %a; %r = fptoui fp128 %b to i32", 49),
        (
            "%a = call float @llvm.minnum.f32(float 0.0, float -0.0); %r = bitcast float %a to i32",
            1 << 31,
        ),
    ] {
        assert_eq!(one_lane(body), Ok(Some(expected)), "{body}");
    }
}

#[test]
fn poison_spreads_but_undef_can_be_masked() {
    for (body, expected) in [
        ("%a = add nsw i32 2147483647, 1; %r = and i32 %a, 0", None),
        ("%a = shl i32 1, 32; %r = select i1 false, i32 %a, i32 5", Some(5)),
        ("%r = fptoui float -1.0 to i32", None),
        ("%r = freeze i32 poison", Some(0)),
        (
            "%p = alloca i32; store i8 7, ptr %p; %a = load i32, ptr %p; %r = and i32 %a, 255",
            Some(7),
        ),
        ("%p = alloca i32; store i8 7, ptr %p; %r = load i32, ptr %p", None),
        (
            "%p = alloca i32; store i32 poison, ptr %p; %a = load i32, ptr %p; %r = and i32 %a, 0",
            None,
        ),
    ] {
        assert_eq!(one_lane(body), Ok(expected), "{body}");
    }
}

#[test]
fn undefined_behaviour_names_its_cause_and_place() {
    for (body, cause) in [
        ("%r = udiv i32 1, %id", "division by zero"),
        ("%r = srem i32 -2147483648, -1", "signed division overflows"),
        ("br i1 poison, label %b, label %b; b: %r = add i32 0, 0", "the condition is poison"),
        (
            "%p = alloca i16; %q = alloca i32; %r = load i32, ptr %p",
            "out-of-bounds access of 4 bytes",
        ),
        (
            "%p = getelementptr i8, ptr addrspace(1) %out, i32 1; %r = load i32, ptr addrspace(1) %p",
            "not aligned to 4",
        ),
        ("br label %b; b: br i1 true, label %b, label %c; c: %r = add i32 0, 0", "did not finish"),
    ] {
        let message = one_lane(body).unwrap_err().to_string();
        assert!(
            message.contains(cause) && message.contains("in `@k`, lane 0 of workgroup"),
            "{message}"
        );
    }
    assert!(one_lane("%r = udiv i32 1, 0").unwrap_err().to_string().contains("line 5, column 16"));
}

#[test]
fn lanes_stay_in_step_in_a_loop_and_meet_after_it() {
    // The exit comes first in the text, and odd lanes take a back edge of their own.
    let body = "br label %loop
        done:
          %all = call i64 @llvm.amdgcn.ballot.i64(i1 true)
          %low = trunc i64 %all to i32
          %r = add i32 %seen.next, %low
          br label %end
        loop:
          %i = phi i32 [0, %entry], [%i.next, %more], [%i.next, %even]
          %seen = phi i32 [0, %entry], [%seen.next, %more], [%seen.next, %even]
          %here = call i32 @llvm.amdgcn.ballot.i32(i1 true)
          %shifted = shl i32 %seen, 4
          %seen.next = or i32 %shifted, %here
          %i.next = add i32 %i, 1
          %stop = icmp eq i32 %i, %id
          br i1 %stop, label %done, label %more
        more:
          %odd = trunc i32 %id to i1
          br i1 %odd, label %loop, label %even
        even:
          br label %loop
        end:";
    assert_eq!(each_lane("", body, 4), [0xf, 0xfe, 0xfec, 0xfec8].map(|seen| seen + 0xf));
}

#[test]
fn calls_recurse_and_go_through_pointers() {
    let prelude = "@table = constant [2 x ptr] [ptr @factorial, ptr @again]
        @again = alias i32 (i32), ptr @double
        define i32 @double(i32 %n) {
          %r = add i32 %n, %n
          ret i32 %r
        }
        define i32 @factorial(i32 %n) {
          %last = icmp eq i32 %n, 0
          br i1 %last, label %one, label %more
        one:
          ret i32 1
        more:
          %m = sub i32 %n, 1
          %rest = call i32 @factorial(i32 %m)
          %r = mul i32 %n, %rest
          ret i32 %r
        }";
    let body = "%which = and i32 %id, 1
        %slot = getelementptr ptr, ptr @table, i32 %which
        %callee = load ptr, ptr %slot
        %r = call i32 %callee(i32 %id)";
    assert_eq!(each_lane(prelude, body, 7), [1, 2, 2, 6, 24, 10, 720]);
}

#[test]
fn a_barrier_orders_waves_and_a_race_shows_in_a_contrary_run() {
    let prelude = "@lds = addrspace(3) global [64 x i32] poison";
    let body = "%own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
        store i32 %id, ptr addrspace(3) %own
        call void @llvm.amdgcn.s.barrier()
        %r = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @lds, i32 3)";
    let both = |body: &str| {
        [false, true]
            .map(|contrary| results(prelude, body, 64, Options { wave: None, contrary }).unwrap())
    };
    assert_eq!(both(body), [[Some(3); 64]; 2]);
    let [usual, contrary] = both(&body.replace("call void @llvm.amdgcn.s.barrier()", ""));
    assert_eq!((usual[40], contrary[40]), (Some(3), None));
}

#[test]
fn buffers_are_range_checked() {
    let prelude = "@words = addrspace(1) constant [4 x i32] [i32 5, i32 6, i32 7, i32 8]";
    let body = "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) @words, i16 0, i64 12, i32 822243328)
        %offset = mul i32 %id, 4
        %r = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 %offset, i32 0, i32 0)";
    assert_eq!(each_lane(prelude, body, 5), [5, 6, 7, 0, 0]);
}

#[test]
fn dpp_shifts_a_row_and_keeps_the_old_value_at_its_edge() {
    let body = "%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 99, i32 %id, i32 274, i32 15, i32 15, i1 false)";
    assert_eq!(each_lane("", body, 32)[14..20], [12, 13, 99, 99, 16, 17]);
}

#[test]
fn wmma_multiplies_a_tile() {
    // A[i][k] = i and B[k][j] = j, so D[i][j] = 16 i j. Element 3 is row 6, or 7 in the upper lanes.
    let body = "%line = and i32 %id, 15
        %number = uitofp i32 %line to half
        %one = insertelement <16 x half> poison, half %number, i32 0
        %a = shufflevector <16 x half> %one, <16 x half> poison, <16 x i32> zeroinitializer
        %d = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> %a, <16 x half> %a, <8 x float> splat (float 1.0))
        %element = extractelement <8 x float> %d, i32 3
        %r = fptoui float %element to i32";
    let expected: Vec<u32> = (0..32).map(|lane| 16 * (6 + lane / 16) * (lane % 16) + 1).collect();
    assert_eq!(each_lane("", body, 32), expected);
}

const NVPTX: &str = "target triple = \"nvptx64-nvidia-cuda\"
    target datalayout = \"e-p3:32:32-p4:32:32-p5:32:32\"
    @table = addrspace(4) constant [2 x i32] [i32 5, i32 7]";

#[test]
fn nvidias_intrinsics_and_short_pointers() {
    type ByLane = fn(u32) -> u32;
    let rows: [(&str, ByLane); 8] = [
        ("%r = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %id, i32 2, i32 6175)", |n| {
            if n % 8 < 6 { n + 2 } else { n }
        }),
        (
            "%c = trunc i32 %id to i1; %r = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %c)",
            |n| {
                if n < 32 { 0xaaaa_aaaa } else { 0xaa }
            },
        ),
        ("%r = call i32 @llvm.nvvm.redux.sync.add(i32 1, i32 -1)", |n| if n < 32 { 32 } else { 8 }),
        ("%r = call i32 @llvm.nvvm.barrier0.popc(i32 %id)", |_| 39),
        ("%r = call i32 @llvm.nvvm.read.ptx.sreg.lanemask.lt()", |n| (1 << (n % 32)) - 1),
        ("%r = call i32 @llvm.nvvm.prmt.b4e(i32 50462976, i32 117835012, i32 1)", |_| 0x0607_0001),
        (
            "%f = call float @llvm.nvvm.ui2f.rz(i32 -1); %r = call i32 @llvm.nvvm.f2ui.rp(float %f)",
            |_| 0xffff_ff00,
        ),
        (
            "%i = and i32 %id, 1; %p = getelementptr i32, ptr addrspace(4) @table, i32 %i
            %g = addrspacecast ptr addrspace(4) %p to ptr; %r = load i32, ptr %g",
            |n| 5 + n % 2 * 2,
        ),
    ];
    for (body, expected) in rows {
        let expected: Vec<u32> = (0..40).map(expected).collect();
        assert_eq!(each_lane(NVPTX, &body.replace(';', "\n"), 40), expected, "{body}");
    }
}
