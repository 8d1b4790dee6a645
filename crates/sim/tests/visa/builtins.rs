//! The other judge: spir64 modules in the reference interpreter.

use lanelift_sim::{Arg, Array, Element, Error, Launch, interp};

/// Runs `body` in 12 lanes, in sub-groups of 8, and gives each lane's `%r`. It declares what it calls.
fn results(globals: &str, body: &str) -> Result<Vec<u32>, Error> {
    let declare = |call: &str| {
        let (callee, args) = call.split_once('(')?;
        let args =
            args.lines().next()?.strip_suffix(')')?.split(", ").filter(|arg| !arg.is_empty());
        let types: Vec<&str> = args.filter_map(|arg| Some(arg.rsplit_once(' ')?.0)).collect();
        Some(format!("declare {callee}({})\n", types.join(", ")))
    };
    let declarations: String = body.split("call ").skip(1).filter_map(declare).collect();
    let text = format!(
        "target triple = \"spir64\"
        {globals}
        {declarations}
        declare i64 @_Z12get_local_idj(i32)
        define spir_kernel void @k(ptr addrspace(1) %out) {{
          %wide = call i64 @_Z12get_local_idj(i32 0)
          %id = trunc i64 %wide to i32
          %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
          {body}
          store i32 %r, ptr addrspace(1) %own
          ret void
        }}"
    );
    let mut reader = llvm::Reader::default();
    let module = reader.parse(text.as_bytes(), false).unwrap();
    let out = Arg::Buffer(Array::from_words(Element::U32, [5; 12]));
    let options = interp::Options { wave: Some(8), ..Default::default() };
    let outcome = interp::run(
        module,
        text.as_bytes(),
        &Launch::new("k", [1; 3], [12, 1, 1], vec![out]),
        options,
    )?;
    Ok(outcome.buffers[&0].array.bits().map(|bits| bits as u32).collect())
}

#[track_caller]
fn gives(call: &str, expected: impl Fn(u32) -> u32) {
    let body = match call.starts_with("float") {
        true => format!("%x = call {call}\n %r = bitcast float %x to i32"),
        false => format!("%r = call {call}"),
    };
    assert_eq!(results("", &body).unwrap(), (0..12).map(expected).collect::<Vec<_>>(), "{call}");
}

#[test]
fn the_mangled_name_says_what_is_signed() {
    for (call, expected) in [
        ("i32 @_Z3maxii(i32 -1, i32 2)", 2),
        ("i32 @_Z3maxjj(i32 -1, i32 2)", u32::MAX),
        ("i32 @_Z17__spirv_ocl_u_maxii(i32 -1, i32 2)", u32::MAX),
        ("i32 @_Z7add_satii(i32 2147483647, i32 2)", 0x7fff_ffff),
        ("i32 @_Z6mul_hiii(i32 -1, i32 2)", u32::MAX),
        ("i32 @_Z16convert_uint_sati(i32 -1)", 0),
        ("i32 @_Z15convert_int_rtnf(float -0.5)", u32::MAX),
        ("i32 @_Z29__spirv_ConvertFToU_Ruint_satf(float 1.0e10)", u32::MAX),
        ("float @_Z17convert_float_rtzj(i32 -1)", 0x4f7f_ffff),
    ] {
        gives(call, |_| expected);
    }
}

#[test]
fn maths_is_exact_where_it_can_be() {
    for (call, expected) in [
        ("float @_Z5cospif(float 1.5)", 0.0f32),
        ("float @_Z5rootnfi(float -8.0, i32 3)", -2.0),
        ("float @_Z6maxmagff(float -3.0, float 2.0)", -3.0),
        ("float @_Z18__spirv_ocl_fclampfff(float 9.0, float 1.0, float 2.0)", 2.0),
        ("float @_Z9nextafterff(float 0.0, float -1.0)", -f32::from_bits(1)),
    ] {
        gives(call, |_| expected.to_bits());
    }
}

#[test]
fn lanes_see_their_sub_group_and_their_workgroup() {
    gives("i32 @_Z18get_sub_group_sizev()", |id| if id < 8 { 8 } else { 4 });
    gives("i32 @_Z20sub_group_reduce_addj(i32 %id)", |id| if id < 8 { 28 } else { 38 });
    gives("i32 @_Z17__spirv_GroupIAddiii(i32 3, i32 2, i32 %id)", |id| (id & 8..id).sum());
    gives("i32 @_Z17__spirv_GroupIAddiii(i32 2, i32 1, i32 %id)", |id| (0..=id).sum());
    gives("i32 @_Z21sub_group_shuffle_xorjj(i32 %id, i32 3)", |id| id ^ 3);
    gives("i32 @_Z20work_group_broadcastjm(i32 %id, i64 9)", |_| 9);
}

#[test]
fn atomics_take_their_operands_in_two_orders() {
    for swap in [
        "@_Z14atomic_cmpxchgPU3AS1Vjjj(ptr addrspace(1) %own, i32 5, i32 %id)",
        "@__spirv_AtomicCompareExchange(ptr addrspace(1) %own, i32 1, i32 0, i32 0, i32 %id, i32 5)",
    ] {
        let body = format!("%old = call i32 {swap}\n %r = load i32, ptr addrspace(1) %own");
        assert_eq!(results("", &body).unwrap(), (0..12).collect::<Vec<_>>());
    }
}

#[test]
fn built_in_variables_differ_by_lane() {
    let variable = "@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>";
    let body = "%r = load i32, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId";
    assert_eq!(results(variable, body).unwrap(), (0..12).collect::<Vec<_>>());
}

#[test]
fn an_unknown_built_in_is_located() {
    let error = results("", "%r = call i32 @_Z7unknownj(i32 1)").unwrap_err().to_string();
    assert!(error.contains("`_Z7unknownj` is not simulated\n  at line"), "{error}");
}
