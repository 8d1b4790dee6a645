//! Calls that stay calls, run in the simulator.

use lanelift::{CompileOptions, Emit, Input};
use sim::{Arg, Array, Element, Launch};

use crate::{Target, compile};

const TARGETS: &[Target] = &[("gfx1100", 64), ("gfx1201", 32), ("gfx90a", 64)];
const LANES: u32 = 64;

/// `body` makes `%y` from `%x`, which is the lane's number.
fn module(functions: &str, body: &str) -> String {
    format!(
        r#"{functions}
        define amdgpu_kernel void @k(ptr addrspace(1) %p) "amdgpu-flat-work-group-size"="1,64" {{
        entry:
          %x = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          %at = getelementptr i32, ptr addrspace(1) %p, i32 %x
          store i32 %y, ptr addrspace(1) %at
          ret void
        }}"#
    )
}

#[track_caller]
fn check_code(code: &[u8], expected: &dyn Fn(u32) -> u32) {
    let words = |word: &dyn Fn(u32) -> u32| Array::from_words(Element::U32, (0..LANES).map(word));
    let mut launch = Launch::new("k", [1; 3], [LANES, 1, 1], vec![Arg::Buffer(words(&|_| 0))]);
    launch.shared = 256;
    let outcome = sim::amd::run(code, &launch).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(outcome.buffers[&0].array, words(expected));
}

#[track_caller]
fn check(functions: &str, body: &str, expected: impl Fn(u32) -> u32) {
    let text = module(functions, body);
    TARGETS.iter().for_each(|target| check_code(&compile(&text, target), &expected));
}

fn object(text: &str, emit: Emit) -> Result<Vec<u8>, lanelift::Diagnostic> {
    let options = CompileOptions { target: Some("gfx1100".into()), emit, ..Default::default() };
    lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options)
}

#[test]
fn recursion_goes_as_deep_as_each_lane_needs() {
    let fibonacci = "define internal i32 @fib(i32 %n) {
          %small = icmp ult i32 %n, 2
          br i1 %small, label %done, label %more
        done:
          ret i32 %n
        more:
          %a = sub i32 %n, 1
          %b = sub i32 %n, 2
          %fa = call i32 @fib(i32 %a)
          %fb = call i32 @fib(i32 %b)
          %sum = add i32 %fa, %fb
          ret i32 %sum
        }";
    let body = "%n = and i32 %x, 7\n %y = call i32 @fib(i32 %n)";
    check(fibonacci, body, |x| [0, 1, 1, 2, 3, 5, 8, 13][x as usize % 8]);
}

#[test]
fn each_lane_calls_its_own_entry_of_a_table() {
    let functions = "
        @table = internal addrspace(4) constant [2 x ptr] [ptr @twice, ptr @own_id]
        define internal i32 @twice(i32 %a) { %r = shl i32 %a, 1\n ret i32 %r }
        define internal i32 @own_id(i32 %a) { %r = call i32 @llvm.amdgcn.workitem.id.x()\n ret i32 %r }";
    let body = "%odd = and i32 %x, 1
        %entry.at = getelementptr ptr, ptr addrspace(4) @table, i32 %odd
        %callee = load ptr, ptr addrspace(4) %entry.at
        %y = call i32 %callee(i32 100)";
    check(functions, body, |x| if x % 2 == 0 { 200 } else { x });
}

#[test]
fn what_does_not_fit_in_registers_goes_through_the_stack() {
    let functions = "
        define internal <40 x i32> @f(<40 x i32> %v, i8 signext %b, ptr addrspace(5) byval([70 x i32]) %s, i32 inreg %u) noinline {
          %last = getelementptr i32, ptr addrspace(5) %s, i32 69
          %stored = load i32, ptr addrspace(5) %last
          store i32 0, ptr addrspace(5) %last
          %e = extractelement <40 x i32> %v, i32 39
          %wide = sext i8 %b to i32
          %s1 = add i32 %e, %wide
          %s2 = add i32 %s1, %stored
          %s3 = add i32 %s2, %u
          %r = insertelement <40 x i32> %v, i32 %s3, i32 35
          ret <40 x i32> %r
        }";
    let body = "%s = alloca [70 x i32], addrspace(5)
        %last = getelementptr i32, ptr addrspace(5) %s, i32 69
        store i32 %x, ptr addrspace(5) %last
        %v = insertelement <40 x i32> zeroinitializer, i32 %x, i32 39
        %r = call <40 x i32> @f(<40 x i32> %v, i8 signext -3, ptr addrspace(5) byval([70 x i32]) %s, i32 inreg 1000)
        %e = extractelement <40 x i32> %r, i32 35
        %kept = load i32, ptr addrspace(5) %last
        %y = add i32 %e, %kept";
    check(functions, body, |x| 3 * x + 997);
}

#[test]
fn memory_of_a_variable_size_outlasts_a_call() {
    let functions = "
        define internal i32 @busy(i32 %a) noinline {
          %own = alloca [300 x i32], align 128, addrspace(5)
          store volatile i32 0, ptr addrspace(5) %own
          %address = ptrtoint ptr addrspace(5) %own to i32
          %frozen = call i32 asm \"v_mov_b32 $0, $1\", \"=v,v\"(i32 %address)
          %misaligned = and i32 %frozen, 127
          ret i32 %misaligned
        }";
    let body = "%count = add i32 %x, 1
        %array = alloca i32, i32 %count, addrspace(5)
        %last = getelementptr i32, ptr addrspace(5) %array, i32 %x
        store i32 %count, ptr addrspace(5) %last
        %zero = call i32 @busy(i32 %x)
        %back = load volatile i32, ptr addrspace(5) %last
        %y = add i32 %back, %zero";
    check(functions, body, |x| x + 1);
}

#[test]
fn a_function_finds_the_shared_memory_of_its_kernel() {
    let functions = "
        @fixed = internal addrspace(3) global [64 x i32] poison
        @own = internal addrspace(3) global [65 x i32] poison
        @added = external addrspace(3) global [0 x i32]
        define internal i32 @sum(i32 %i) noinline {
          %a.at = getelementptr i32, ptr addrspace(3) @fixed, i32 %i
          %b.at = getelementptr i32, ptr addrspace(3) @added, i32 %i
          %a = load i32, ptr addrspace(3) %a.at
          %b = load i32, ptr addrspace(3) %b.at
          %r = add i32 %a, %b
          ret i32 %r
        }";
    let body = "%a = getelementptr i32, ptr addrspace(3) @fixed, i32 %x
        %b = getelementptr i32, ptr addrspace(3) @added, i32 %x
        %c = getelementptr i32, ptr addrspace(3) @own, i32 %x
        store i32 %x, ptr addrspace(3) %a
        store i32 500, ptr addrspace(3) %b
        store volatile i32 7, ptr addrspace(3) %c
        %y = call i32 @sum(i32 %x)";
    check(functions, body, |x| x + 500);
}

#[test]
fn variadic_arguments_arrive_in_order() {
    let functions = "
        define internal i32 @difference(i32 %first, ...) noinline {
          %own = alloca ptr, addrspace(5)
          %list = addrspacecast ptr addrspace(5) %own to ptr
          call void @llvm.va_start.p0(ptr %list)
          %a = va_arg ptr %list, i32
          %b = va_arg ptr %list, i64
          %low = trunc i64 %b to i32
          %r = sub i32 %low, %a
          ret i32 %r
        }";
    check(functions, "%y = call i32 (i32, ...) @difference(i32 0, i32 %x, i64 90)", |x| 90 - x);
}

#[test]
fn objects_link_by_their_functions_variables_and_aliases() {
    let library = "
        @values = addrspace(1) global [2 x i32] [i32 5, i32 40]
        @second = alias i32, getelementptr (i32, ptr addrspace(1) @values, i32 1)
        @triple = alias i32 (i32), ptr @times_three
        define internal i32 @times_three(i32 %a) { %r = mul i32 %a, 3\n ret i32 %r }
        define i32 @hook() { ret i32 1000 }";
    let user = module(
        "@second = external addrspace(1) global i32
        declare i32 @triple(i32)
        define weak i32 @hook() { ret i32 0 }",
        "%a = call i32 @triple(i32 %x)
        %b = load i32, ptr addrspace(1) @second
        %c = call i32 @hook()
        %ab = add i32 %a, %b
        %y = add i32 %ab, %c",
    );
    let error = object(&user, Emit::Loadable).unwrap_err().to_string();
    assert!(error.contains("is not defined"), "{error}");
    let objects = [&user[..], library].map(|text| object(text, Emit::Object).unwrap());
    let inputs = objects.each_ref().map(|bytes| Input { name: "test.o", bytes });
    check_code(&lanelift::link(&inputs, lanelift::Undefined::Refuse).unwrap(), &|x| 3 * x + 1040);
}

#[test]
fn constructors_run_by_priority_in_a_kernel_of_their_own() {
    let text = "
        @llvm.global_ctors = appending addrspace(1) global [2 x { i32, ptr, ptr }]
          [{ i32, ptr, ptr } { i32 9, ptr @late, ptr null }, { i32, ptr, ptr } { i32 1, ptr @early, ptr null }]
        define internal void @early() { call void @llvm.amdgcn.s.sleep(i32 1)\n ret void }
        define internal void @late() { call void @llvm.amdgcn.s.sleep(i32 2)\n ret void }";
    let listing = String::from_utf8(object(text, Emit::Assembly { hex: false }).unwrap()).unwrap();
    let at = |text: &str| listing.find(text).unwrap_or_else(|| panic!("{text}: {listing}"));
    assert!(at("amdgcn.device.init:") < at("s_sleep 1") && at("s_sleep 1") < at("s_sleep 2"));
    assert!(listing.lines().any(|line| line.contains(".kind:") && line.ends_with("init")));
}

#[test]
fn assembly_may_not_take_the_stack_pointer() {
    let text = r#"define void @f() {
          call void asm sideeffect "", "~{s32}"()
          ret void
        }"#;
    assert!(object(text, Emit::Object).unwrap_err().to_string().contains("takes s32"));
}

#[test]
fn an_exchange_in_shared_memory_need_not_be_read() {
    let body = "%slot = getelementptr i32, ptr addrspace(3) @slots, i32 %x
          %old = atomicrmw xchg ptr addrspace(3) %slot, i32 %x monotonic
          %y = load volatile i32, ptr addrspace(3) %slot";
    check("@slots = internal addrspace(3) global [64 x i32] poison", body, |x| x);
}

/// An AGPR is copied through the VGPR after the last that is allocated, which for some
/// count of live values is the one in which the caller keeps `%x`.
#[test]
fn gfx908_saves_the_vgpr_that_copies_agprs() {
    for live in 32..44 {
        let each = |line: &str| -> String {
            (0..live).map(|n| line.replace('#', &n.to_string())).collect()
        };
        let loads = each("%v# = load volatile i32, ptr addrspace(1) @zero\n");
        let stores = each("store volatile i32 %v#, ptr addrspace(1) @zero\n");
        let function = format!(
            "@zero = addrspace(1) global i32 0
            define weak i32 @f() noinline {{
              {loads}
              %a = bitcast i32 %v0 to float
              %first = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %a, <4 x float> splat (float 2.0), i32 0, i32 0, i32 0)
              %moved = shufflevector <4 x float> %first, <4 x float> poison, <4 x i32> zeroinitializer
              %sums = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %a, <4 x float> %moved, i32 0, i32 0, i32 0)
              {stores}
              %sum = extractelement <4 x float> %sums, i32 0
              %whole = fptoui float %sum to i32
              ret i32 %whole
            }}"
        );
        let text = module(&function, "%r = call i32 @f()\n%y = add i32 %r, %x");
        check_code(&compile(&text, &("gfx908", 64)), &|x| x + 2);
    }
}

#[test]
fn a_very_long_chain_of_calls_shares_frames() {
    const DEPTH: u32 = 1200;
    let link = |n: u32| {
        let call =
            if n == 0 { "add i32 %x, 0".into() } else { format!("call i32 @f{}(i32 %x)", n - 1) };
        format!(
            "define internal i32 @f{n}(i32 %x) noinline {{\n%r = {call}\n%s = add i32 %r, %x\nret i32 %s\n}}\n"
        )
    };
    let text = module(
        &(0..DEPTH).map(link).collect::<String>(),
        &format!("%y = call i32 @f{}(i32 %x)", DEPTH - 1),
    );
    let code = compile(&text, &TARGETS[0]);
    check_code(&code, &|x| x * (DEPTH + 1));
    let has = |name: &[u8]| code.windows(name.len()).any(|window| window == name);
    assert!(has(b"f999\0") && !has(b"f1100\0"));
}
