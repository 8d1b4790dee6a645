//! Loops of matrix products: where their sums live, and how they are interleaved.

use std::fmt::Write;

use lanelift::{CompileOptions, Input};
use sim::{Arg, Array, Element, Launch, interp};

use crate::Target;

/// A target, its product, and the elements that a lane holds of each factor and of the sum.
type Shape = (Target, &'static str, u32, u32);

const RDNA: [Shape; 2] = [
    (("gfx1100", 32), "wmma.f32.16x16x16.f16", 16, 8),
    (("gfx1201", 32), "wmma.f32.16x16x16.f16", 8, 8),
];
const GFX908: Shape = (("gfx908", 64), "mfma.f32.32x32x8f16", 4, 16);
const GFX1250: Shape = (("gfx1250", 32), "wmma.f32.16x16x32.f16", 16, 8);
const CDNA: [Shape; 3] = [
    (("gfx90a", 64), "mfma.f32.32x32x8f16", 4, 16),
    (("gfx942", 64), "mfma.f32.32x32x8f16", 4, 16),
    (("gfx950", 64), "mfma.f32.16x16x32.f16", 8, 4),
];

/// Sums the products of `rows` by `columns` tiles over three steps. `hints` follow the products.
#[derive(Clone, Copy)]
struct Matmul<'a> {
    shape: Shape,
    rows: u32,
    columns: u32,
    group_size: u32,
    hints: &'a str,
    attributes: &'a str,
}

impl Matmul<'_> {
    fn new(shape: Shape, sum_registers: u32) -> Self {
        Self {
            shape,
            rows: 4,
            columns: sum_registers / shape.3 / 4,
            group_size: 64,
            hints: "",
            attributes: "",
        }
    }

    fn text(&self) -> String {
        let (_, name, factors, sums) = self.shape;
        let (factor, sum) = (format!("<{factors} x half>"), format!("<{sums} x float>"));
        let (sign, signs, rest) = match name {
            _ if name.starts_with("mfma") => ("", "", ", i32 0, i32 0, i32 0"),
            _ if name == GFX1250.1 => ("i1 0, ", "i16 0, ", ", i1 0, i1 0"),
            _ => ("", "", ""),
        };
        let [mut phis, mut loads, mut products, mut stores] = [const { String::new() }; 4];
        for tile in 0..self.rows + self.columns {
            let offset = 32 * tile;
            _ = writeln!(
                loads,
                "%p{tile} = getelementptr i8, ptr addrspace(1) %from, i32 {offset}"
            );
            _ = writeln!(loads, "%f{tile} = load {factor}, ptr addrspace(1) %p{tile}, align 16");
        }
        for tile in 0..self.rows * self.columns {
            let (a, b) = (tile % self.rows, self.rows + tile / self.rows);
            _ = writeln!(phis, "%s{tile} = phi {sum} [zeroinitializer, %entry], [%t{tile}, %loop]");
            _ = writeln!(
                products,
                "%t{tile} = call {sum} @llvm.amdgcn.{name}({sign}{factor} %f{a}, {sign}{factor} %f{b}, {signs}{sum} %s{tile}{rest})"
            );
            _ = writeln!(
                stores,
                "%q{tile} = getelementptr {sum}, ptr addrspace(1) %to, i32 {tile}
                %u{tile} = fadd {sum} %t{tile}, %t{tile}
                store {sum} %u{tile}, ptr addrspace(1) %q{tile}, align 16"
            );
        }
        let Self { hints, group_size, attributes, .. } = self;
        // On GFX11 all groups of 16 lanes must hold the same factors.
        let lane_mask = if factors == 16 { 15 } else { 63 };
        format!(
            r#"define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %steps) #0 {{
            entry:
              %id = call i32 @llvm.amdgcn.workitem.id.x()
              %lane = and i32 %id, {lane_mask}
              br label %loop
            loop:
              %step = phi i32 [0, %entry], [%next, %loop]
              {phis}
              %index = add i32 %lane, %step
              %from = getelementptr [16 x i32], ptr addrspace(1) %in, i32 %index
              {loads}{products}{hints}
              %next = add i32 %step, 1
              %again = icmp ult i32 %next, %steps
              br i1 %again, label %loop, label %end
            end:
              %to = getelementptr [512 x float], ptr addrspace(1) %out, i32 %id
              {stores}
              ret void
            }}
            attributes #0 = {{ "amdgpu-flat-work-group-size"="1,{group_size}" {attributes} }}"#
        )
    }

    /// Checks the values against the interpreter's, and gives the listing.
    fn run(&self, max_vgprs: Option<u32>) -> String {
        let (text, (processor, wave)) = (self.text(), self.shape.0);
        // Halves from 1 to 8, so that every sum is exact.
        let half = |index: u32| 0x3c00 + 0x400 * (index.wrapping_mul(0x9e37_79b9) >> 30);
        let buffer = |words: Vec<u32>| Arg::Buffer(Array::from_words(Element::U32, words));
        let input =
            buffer((0..2048).map(|word| half(2 * word) | half(2 * word + 1) << 16).collect());
        let args = vec![input, buffer(vec![0; 64 * 512]), Arg::Value(3u32.to_le_bytes().into())];
        let launch = Launch::new("k", [1; 3], [64, 1, 1], args);
        let mut options = CompileOptions { target: Some(processor.into()), ..Default::default() };
        options.inspect.max_vgprs = max_vgprs;
        let code = lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options)
            .unwrap_or_else(|error| panic!("{processor}: {error}"));
        let found =
            sim::amd::run(&code, &launch).unwrap_or_else(|error| panic!("{processor}: {error}"));
        let mut reader = llvm::Reader::default();
        let module = reader.parse(text.as_bytes(), false).unwrap();
        let options = interp::Options { wave: Some(wave), ..Default::default() };
        let expected = interp::run(module, text.as_bytes(), &launch, options).unwrap();
        assert!(found.buffers[&1].array == expected.buffers[&1].array, "{processor}");
        lanelift::disassemble(Input { name: "test.hsaco", bytes: &code }, Default::default())
            .unwrap()
    }
}

/// The lines from the loop's label to its branch.
fn inner_loop(listing: &str) -> Vec<&str> {
    let lines: Vec<&str> = listing.lines().map(str::trim).collect();
    let back_edge = |(end, line): (usize, &&str)| {
        let label = format!("{}:", line.split_once("branch")?.1.split_whitespace().last()?);
        Some(lines[lines[..end].iter().position(|line| *line == label)?..end].to_vec())
    };
    lines.iter().enumerate().find_map(back_edge).unwrap_or_else(|| panic!("no loop in {listing}"))
}

fn is_product(line: &str) -> bool {
    line.starts_with("v_mfma") || line.starts_with("v_wmma")
}

/// The loop's products as `M`, its loads as `L`, its exponentials as `T` and its changes of
/// priority as `P`.
fn outline(listing: &str) -> String {
    let letter = |line: &str| match line {
        _ if is_product(line) => Some('M'),
        _ if line.starts_with("global_load") => Some('L'),
        _ if line.starts_with("v_exp") => Some('T'),
        _ => line.starts_with("s_setprio").then_some('P'),
    };
    inner_loop(listing).into_iter().filter_map(letter).collect()
}

fn assert_no_moves(matmul: Matmul, listing: &str) {
    let body = inner_loop(listing);
    let moves = ["v_mov", "v_dual_mov", "v_swap", "v_accvgpr", "scratch_"];
    assert!(!body.iter().any(|line| moves.iter().any(|name| line.starts_with(name))), "{listing}");
    let products = body.iter().filter(|line| is_product(line)).count() as u32;
    assert_eq!(products, matmul.rows * matmul.columns);
    assert!(!listing.contains("scratch_store"), "{listing}");
}

#[test]
fn sums_that_fit_stay_in_place() {
    for shape in RDNA.into_iter().chain(CDNA) {
        let matmul = Matmul::new(shape, 192);
        let listing = matmul.run(None);
        assert_no_moves(matmul, &listing);
        assert!(!listing.contains("v_accvgpr"), "{listing}");
    }
}

#[test]
fn sums_beyond_the_vgprs_stay_in_agprs() {
    for (shape, registers) in CDNA.into_iter().zip([256, 448, 320]) {
        let matmul = Matmul::new(shape, registers);
        let listing = matmul.run(None);
        assert_no_moves(matmul, &listing);
        assert!(inner_loop(&listing).iter().any(|line| is_product(line) && line.contains(" a[")));
    }
}

#[test]
fn gfx908_needs_agprs_and_gfx1250_has_high_vgprs() {
    for (shape, registers) in [(GFX908, 192), (GFX1250, 384)] {
        let matmul = Matmul::new(shape, registers);
        assert_no_moves(matmul, &matmul.run(None));
        assert!(Matmul::new(shape, 128).run(Some(40)).contains("scratch_store"));
    }
}

#[test]
fn spills_go_to_agprs_only_where_a_wave_can_have_the_whole_file() {
    for shape in &CDNA[..2] {
        let listing = Matmul::new(*shape, 128).run(Some(48));
        assert!(listing.contains("v_accvgpr") && listing.contains("scratch_store"), "{listing}");
        let listing = Matmul { group_size: 512, ..Matmul::new(*shape, 256) }.run(None);
        assert!(!listing.contains("v_accvgpr") && listing.contains("scratch_store"), "{listing}");
    }
}

#[test]
fn scheduling_groups_are_followed() {
    let group = |mask, size| {
        format!("call void @llvm.amdgcn.sched.group.barrier(i32 {mask}, i32 {size}, i32 0)\n")
    };
    let (loads, products) = (0x20, 8);
    let hints = [group(loads, 5), group(products, 3), group(loads, 1), group(products, 5)].concat();
    for shape in [RDNA[1], CDNA[2]] {
        let matmul = Matmul { rows: 4, columns: 2, ..Matmul::new(shape, 0) };
        assert_eq!(outline(&matmul.run(None)), "LLLLLLMMMMMMMM");
        assert_eq!(outline(&Matmul { hints: &hints, ..matmul }.run(None)), "LLLLLMMMLMMMMM");
    }
}

#[test]
fn products_stay_on_their_side_of_a_barrier_or_a_change_of_priority() {
    let late_load = "%late = load volatile i32, ptr addrspace(1) %from, align 4";
    for (hint, expected) in
        [("s.setprio(i16 1)", "LLLLLLMMMMMMMMPL"), ("sched.barrier(i32 0)", "LLLLLLMMMMMMMML")]
    {
        let hints = format!("call void @llvm.amdgcn.{hint}\n{late_load}");
        let matmul = Matmul { rows: 4, columns: 2, hints: &hints, ..Matmul::new(CDNA[2], 0) };
        assert_eq!(outline(&matmul.run(None)), expected);
    }
}

#[test]
fn waves_per_eu_bounds_the_registers_on_both_sides() {
    let declared = |listing: &str| -> u32 {
        let (_, rest) = listing.split_once(".amdhsa_next_free_vgpr").unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    };
    let run =
        |registers, attributes| Matmul { attributes, ..Matmul::new(CDNA[1], registers) }.run(None);
    let squeezed = run(128, r#""amdgpu-waves-per-eu"="4""#);
    assert!(declared(&squeezed) <= 128 && squeezed.contains("scratch_store"), "{squeezed}");
    assert!(declared(&run(64, "")) <= 512 / 3);
    assert!(declared(&run(64, r#""amdgpu-waves-per-eu"="1,2""#)) > 512 / 3);
}

#[test]
fn iglp_opt_puts_transcendentals_between_products() {
    let hints = "%x = load <8 x float>, ptr addrspace(1) %in
        %y = call afn <8 x float> @llvm.exp2(<8 x float> %x)
        %unused = getelementptr i32, ptr addrspace(1) %in, i32 2040
        store <8 x float> %y, ptr addrspace(1) %unused, align 16
        call void @llvm.amdgcn.iglp.opt(i32 3)";
    let listing = Matmul { rows: 2, columns: 2, hints, ..Matmul::new(CDNA[2], 0) }.run(None);
    assert_eq!(outline(&listing).replace('L', ""), "TTMTTMTTMTTM");
}
