//! Lowered code must compute what the reference interpreter computes from the text.

use sim::{Arg, Array, Element, Launch, interp};

use crate::{lower, machine, rounds};

/// The distance between the operands `%pa`, `%pb` and `%pc` and the result `%pr` in the buffer.
const STRIDE: usize = 128;

/// Bytes that are mostly runs of zeros and ones, as the edges of arithmetic are.
fn operands(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..3 {
        let (style, mut filler) = (random.u8(..6), [0, 0xff][random.usize(..2)]);
        for at in 0..STRIDE {
            if style == 1 && random.u8(..6) == 0 {
                filler = !filler;
            }
            bytes.push(match style {
                0 => random.u8(..),
                1 | 2 if random.u8(..4) == 0 => {
                    [1, 0x7f, 0x80, 0x3f, 0x40, random.u8(..)][random.usize(..6)]
                }
                3 if at == 0 => random.u8(..) >> random.u8(..8),
                3 => 0,
                // Floats of moderate size.
                4 | 5 if at % (if style == 4 { 4 } else { 16 }) % 12 == 3 => {
                    [0x3f, 0x40, 0xc0, 0x43][random.usize(..4)]
                }
                4 | 5 => [0, 0xff, 0xf0, random.u8(..)][random.usize(..4)],
                _ => filler,
            });
        }
    }
    if random.u8(..5) == 0 {
        bytes.copy_within(..STRIDE, STRIDE);
        bytes[STRIDE + [0, 3, 7, 15][random.usize(..4)]] ^= [0, 1, 0x80][random.usize(..3)];
    }
    bytes.resize(bytes.len() + 16 * STRIDE, 0x55);
    bytes
}

/// Compares every byte that the interpreter defines, on random operands. `;` separates lines.
fn agree_with(prelude: &str, body: &str) {
    let text = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %pa) {{
         entry:
           %pb = getelementptr i8, ptr addrspace(1) %pa, i32 128
           %pc = getelementptr i8, ptr addrspace(1) %pa, i32 256
           %pr = getelementptr i8, ptr addrspace(1) %pa, i32 384
           {body}
           ret void
         }}
         {prelude}"
    );
    let text = text.replace(';', "\n").replace("GLOBAL", "ptr addrspace(1)");
    let lowered = lower(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let mut reader = lanelift_llvm::Reader::default();
    let module = reader.parse(text.as_bytes(), false).unwrap();
    let (mut random, mut compared) = (fastrand::Rng::with_seed(body.len() as u64), 0);
    for _ in 0..rounds(1000) {
        let input = operands(&mut random);
        let launch = Launch::new(
            "k",
            [1; 3],
            [1; 3],
            vec![Arg::Buffer(Array::flat(Element::U8, input.clone()))],
        );
        let expected =
            match interp::run(module, text.as_bytes(), &launch, interp::Options::default()) {
                Ok(mut outcome) => outcome.buffers.remove(&0).unwrap(),
                Err(sim::Error::Fault { .. }) => continue,
                Err(error) => panic!("{error}\n{text}"),
            };
        let (found, undefined) = (machine::run(&lowered, &input), &expected.undefined);
        let defined = |bytes: &[u8]| -> Vec<u8> {
            bytes.iter().zip(undefined).map(|(byte, mask)| byte & !mask).collect()
        };
        let (found, expected) = (defined(&found), defined(&expected.array.bytes));
        if let Some(at) = found.iter().zip(&expected).position(|(a, b)| a != b) {
            let show = |bytes: &[u8], at: usize| format!("{:02x?}", &bytes[at & !31..][..32]);
            let operands = [0, 1, 2].map(|operand| show(&input, operand * STRIDE)).join("\n");
            panic!(
                "{text}\noperands\n{operands}\nat {at}: {}\nnot     {}",
                show(&found, at),
                show(&expected, at)
            );
        }
        compared += u64::from(undefined[3 * STRIDE] != 0xff);
        if compared == rounds(6) {
            return;
        }
    }
    assert!(compared > 0, "the result is never defined:\n{text}");
}

/// `code` computes `%r` of type `result` from `%a`, `%b` and `%c`. `TY` stands for their type.
fn agree(ty: &str, result: &str, code: &str) {
    let is_float = ["half", "float", "double", "fp128"]
        .iter()
        .any(|name| result.trim_end_matches('>').ends_with(name));
    let stored = match is_float {
        true => {
            "%nan = fcmp uno RT %r, %r; %s = select MASK %nan, RT zeroinitializer, RT %r; store RT %s, GLOBAL %pr"
        }
        false => "store RT %r, GLOBAL %pr",
    };
    let mask =
        result.split_once(" x ").map_or("i1".to_owned(), |(lanes, _)| format!("{lanes} x i1>"));
    let mut body = String::new();
    for name in ["a", "b", "c"] {
        // The padding bits of a value in memory must come from a store of its own type.
        body += &match ty.strip_prefix('i').and_then(|bits| bits.parse::<u32>().ok()) {
            Some(_) => format!(
                "%w{name} = load i512, GLOBAL %p{name}; %{name} = trunc i512 %w{name} to TY;"
            ),
            None => format!("%{name} = load TY, GLOBAL %p{name};"),
        };
    }
    agree_with(
        "",
        &format!("{body}{code};{stored}")
            .replace("TY", ty)
            .replace("RT", result)
            .replace("MASK", &mask),
    );
}

const INTEGERS: [&str; 15] = [
    "i1",
    "i2",
    "i7",
    "i8",
    "i16",
    "i24",
    "i32",
    "i48",
    "i64",
    "i65",
    "i100",
    "i128",
    "<3 x i16>",
    "<6 x i8>",
    "<2 x i12>",
];

#[test]
fn integer_arithmetic() {
    for ty in INTEGERS.into_iter().chain(["i200"]) {
        for op in ["add", "sub", "mul", "and", "or", "xor", "udiv", "sdiv", "urem", "srem"] {
            agree(ty, ty, &format!("%r = {op} TY %a, %b"));
        }
    }
}

#[test]
fn shifts() {
    for ty in INTEGERS.into_iter().chain(["<4 x i16>", "i300"]) {
        for op in ["shl", "lshr", "ashr"] {
            let limit = if ty.starts_with('<') {
                "splat (ELEMENT 7)"
            } else if ty == "i300" {
                "511"
            } else {
                "-1"
            };
            let limit =
                limit.replace("ELEMENT", ty.split(" x ").last().unwrap().trim_end_matches('>'));
            agree(ty, ty, &format!("%n = and TY %b, {limit}; %r = {op} TY %a, %n"));
        }
    }
    for ty in INTEGERS {
        for name in ["fshl", "fshr"] {
            agree(ty, ty, &format!("%r = call TY @llvm.{name}(TY %a, TY %b, TY %c)"));
        }
    }
}

#[test]
fn comparisons() {
    for ty in &INTEGERS[..12] {
        for predicate in ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"] {
            agree(ty, "i8", &format!("%t = icmp {predicate} TY %a, %b; %r = sext i1 %t to i8"));
        }
        agree(ty, "i8", "%r = call i8 @llvm.scmp(TY %a, TY %b)");
        agree(ty, "i72", "%r = call i72 @llvm.ucmp(TY %a, TY %b)");
    }
}

#[test]
fn integer_intrinsics() {
    for ty in INTEGERS {
        for name in ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]
        {
            agree(ty, ty, &format!("%r = call TY @llvm.{name}(TY %a, TY %b)"));
        }
        for name in ["abs", "ctlz", "cttz"] {
            agree(ty, ty, &format!("%r = call TY @llvm.{name}(TY %a, i1 false)"));
        }
        for name in ["ctpop", "bitreverse"] {
            agree(ty, ty, &format!("%r = call TY @llvm.{name}(TY %a)"));
        }
    }
    for ty in ["i16", "i32", "i48", "i64", "i80", "i128", "<3 x i16>"] {
        agree(ty, ty, "%r = call TY @llvm.bswap(TY %a)");
    }
}

#[test]
fn overflow() {
    for ty in &INTEGERS[..12] {
        for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
            let call = format!("%s = call {{TY, i1}} @llvm.{name}.with.overflow(TY %a, TY %b)");
            agree(
                ty,
                ty,
                &format!(
                    "{call}; %v = extractvalue {{TY, i1}} %s, 0; %o = extractvalue {{TY, i1}} %s, 1; %r = select i1 %o, TY %c, TY %v"
                ),
            );
        }
        agree(ty, ty, "%r = call TY @llvm.sshl.sat(TY %a, TY %b)");
        agree(ty, ty, "%r = call TY @llvm.ushl.sat(TY %a, TY %b)");
    }
}

#[test]
fn integer_casts() {
    for (index, narrow) in INTEGERS[..12].iter().enumerate() {
        for wide in &INTEGERS[index + 1..12] {
            agree(narrow, wide, "%r = zext TY %a to RT");
            agree(narrow, wide, "%r = sext TY %a to RT");
            agree(
                wide,
                wide,
                &format!("%t = trunc TY %a to {narrow}; %r = zext {narrow} %t to RT"),
            );
        }
    }
}

#[test]
fn bit_casts() {
    let groups: [&[&str]; 4] = [
        &["i16", "<2 x i8>", "<16 x i1>", "<4 x i4>", "<1 x i16>"],
        &["i24", "<3 x i8>", "<2 x i12>", "<24 x i1>"],
        &["i96", "<3 x i32>", "<6 x i16>", "<12 x i8>", "<4 x i24>", "<2 x i48>"],
        &["i128", "<2 x i64>", "<4 x i32>", "<8 x i16>", "<16 x i8>", "<128 x i1>"],
    ];
    for group in groups {
        for (from, to) in group.iter().flat_map(|from| group.iter().map(move |to| (from, to))) {
            agree(from, to, "%x = add TY %a, %b; %y = bitcast TY %x to RT; %r = mul RT %y, %y");
            agree(from, to, "%r = bitcast TY %a to RT");
        }
    }
}

#[test]
fn element_moves() {
    let mut random = fastrand::Rng::with_seed(1);
    for element in ["i1", "i8", "i16", "i24", "i32", "i64", "i128"] {
        let ty = format!("<8 x {element}>");
        for _ in 0..4 {
            let start = random.usize(..8);
            let index = |lane: usize| match random.u8(..6) {
                0 if lane != 0 && element != "i1" => "i32 poison".to_owned(),
                1 => format!("i32 {}", random.u8(..16)),
                _ => format!("i32 {}", start + lane),
            };
            let mask = (0..8).map(index).collect::<Vec<_>>().join(", ");
            agree(&ty, &ty, &format!("%r = shufflevector TY %a, TY %b, <8 x i32> <{mask}>"));
        }
        let indices = "%n = load i8, GLOBAL %pc; %i = and i8 %n, 7; %j = lshr i8 %n, 5";
        agree(
            &ty,
            &ty,
            &format!(
                "{indices}; %e = extractelement TY %a, i8 %i; %r = insertelement TY %b, {element} %e, i8 %j"
            ),
        );
        agree(
            &ty,
            &ty,
            "%t = icmp ult TY %a, %b; %s = select <8 x i1> %t, TY %a, TY %c; %r = freeze TY %s",
        );
        for name in ["add", "mul", "xor", "smin", "umax"] {
            agree(&ty, element, &format!("%r = call RT @llvm.vector.reduce.{name}(TY %a)"));
        }
    }
    // An insert may reuse a long row only if nothing else reads it.
    agree(
        "<96 x i8>",
        "<96 x i8>",
        "%x = insertelement TY %a, i8 1, i32 0; %y = insertelement TY %x, i8 2, i32 1; %z = insertelement TY %y, i8 3, i32 2; %s = add TY %z, %x; %r = add TY %s, %a",
    );
}

#[test]
fn float_expansions() {
    for ty in ["half", "float", "double", "<3 x half>"] {
        for name in ["minimum", "maximum", "minimumnum", "maximumnum"] {
            agree(ty, ty, &format!("%r = call TY @llvm.{name}(TY %a, TY %b)"));
        }
        agree(ty, ty, "%r = call TY @llvm.round(TY %a)");
        agree(ty, ty, "%n = fneg TY %a; %r = fadd TY %n, %b");
    }
    agree("<5 x float>", "float", "%r = call float @llvm.vector.reduce.fadd(float 1.0, TY %a)");
    agree("<5 x float>", "float", "%r = call float @llvm.vector.reduce.fminimum(TY %a)");
    for (float, int) in ["half", "float", "double"]
        .iter()
        .flat_map(|float| ["i1", "i8", "i24", "i32", "i64", "i100"].map(|int| (float, int)))
    {
        agree(float, int, "%r = call RT @llvm.fptosi.sat(TY %a)");
        agree(float, int, "%r = call RT @llvm.fptoui.sat(TY %a)");
    }
}

#[test]
fn wide_conversions() {
    for float in ["half", "float", "double", "fp128"] {
        for int in ["i65", "i128"]
            .into_iter()
            .chain(["i7", "i32", "i64"].into_iter().filter(|_| float == "fp128"))
        {
            agree(int, float, "%r = sitofp TY %a to RT");
            agree(int, float, "%r = uitofp TY %a to RT");
            agree(float, int, "%r = fptosi TY %a to RT");
            agree(float, int, "%r = fptoui TY %a to RT");
        }
    }
}

#[test]
fn quad_precision() {
    for op in ["fadd", "fsub", "fmul", "fdiv"] {
        agree("fp128", "fp128", &format!("%r = {op} TY %a, %b"));
        agree(
            "double",
            "fp128",
            &format!("%x = fpext TY %a to RT; %y = fpext TY %b to RT; %r = {op} RT %x, %y"),
        );
    }
    for predicate in ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ult", "une"] {
        agree("fp128", "i8", &format!("%t = fcmp {predicate} TY %a, %b; %r = zext i1 %t to i8"));
    }
    for float in ["half", "float", "double"] {
        agree("fp128", float, "%r = fptrunc TY %a to RT");
        agree(float, "fp128", "%r = fpext TY %a to RT");
    }
    agree("fp128", "fp128", "%n = fneg TY %b; %r = call TY @llvm.copysign(TY %a, TY %n)");
}

#[test]
fn copies_and_fills() {
    let variable = "%w = load i8, GLOBAL %pa; %n = zext i8 %w to i64";
    for len in ["0", "1", "7", "16", "43", "300", "1100", "%n"] {
        agree_with(
            "",
            &format!("{variable}; call void @llvm.memset(GLOBAL %pr, i8 %w, i64 {len}, i1 false)"),
        );
        agree_with(
            "",
            &format!(
                "{variable}; call void @llvm.memmove(GLOBAL %pb, GLOBAL %pa, i64 {len}, i1 false)"
            ),
        );
        agree_with(
            "",
            &format!(
                "{variable}; call void @llvm.memmove(GLOBAL %pa, GLOBAL %pb, i64 {len}, i1 false)"
            ),
        );
        let copies = format!(
            "call void @llvm.memcpy(ptr align 4 %t, GLOBAL align 16 %pa, i64 {len}, i1 false); call void @llvm.memcpy(GLOBAL %pr, ptr %t, i64 {len}, i1 false)"
        );
        agree_with("", &format!("%t = alloca [1100 x i8], align 4; {variable}; {copies}"));
    }
}

#[test]
fn masked_accesses() {
    for element in ["i8", "i16", "i64"] {
        let (ty, mask) = (format!("<4 x {element}>"), "%m = icmp ult TY %a, %b");
        agree(
            &ty,
            &ty,
            &format!(
                "{mask}; %r = call TY @llvm.masked.load(GLOBAL %pc, i32 1, <4 x i1> %m, TY %a)"
            ),
        );
        agree(
            &ty,
            &ty,
            &format!(
                "{mask}; call void @llvm.masked.store(TY %a, GLOBAL align 8 %pc, <4 x i1> %m); %r = load TY, GLOBAL %pc"
            ),
        );
        let pointers = "%p = getelementptr i64, GLOBAL %pc, <4 x i8> <i8 3, i8 -1, i8 0, i8 9>";
        agree(
            &ty,
            &ty,
            &format!(
                "{mask}; {pointers}; %r = call TY @llvm.masked.gather(<4 x GLOBAL> %p, <4 x i1> %m, TY %b)"
            ),
        );
    }
}

#[test]
fn switches() {
    let mut random = fastrand::Rng::with_seed(2);
    for (ty, count) in
        [("i1", 2), ("i3", 8), ("i3", 5), ("i8", 1), ("i8", 200), ("i40", 20), ("i100", 6)]
    {
        let mut values: Vec<u32> =
            (0..if ty.len() == 2 && ty != "i8" { count } else { count + 30 }).collect();
        random.shuffle(&mut values);
        let targets: Vec<_> =
            (0..count).map(|_| ["x", "y", "x", "end", "other"][random.usize(..5)]).collect();
        let cases: String = targets
            .iter()
            .zip(&values)
            .map(|(target, value)| format!("TY {value}, label %{target};"))
            .collect();
        let direct =
            ", [%c, %entry]".repeat(targets.iter().filter(|&&target| target == "end").count());
        let blocks = "x:; br label %end; y:; br label %end; other:; br label %end; end:";
        agree(
            ty,
            ty,
            &format!(
                "switch TY %a, label %other [{cases}]; {blocks}; %r = phi TY [0, %x], [1, %y], [%b, %other]{direct}"
            ),
        );
    }
}

#[test]
fn aggregates_through_phis_calls_and_memory() {
    let prelude = "%S = type { i8, <3 x half>, [2 x { i64, <5 x i8> }], <{ i8, i32 }> }
        define internal %S @swap(%S %s, ptr addrspace(5) byval(%S) %copy) {
          %other = load %S, ptr addrspace(5) %copy
          store %S zeroinitializer, ptr addrspace(5) %copy
          %inner = extractvalue %S %other, 2, 1
          %t = insertvalue %S %s, { i64, <5 x i8> } %inner, 2, 0
          ret %S %t
        }";
    let body = "%slot = alloca %S, addrspace(5); %a = load %S, GLOBAL %pa; %b = load %S, GLOBAL %pb
        store %S %b, ptr addrspace(5) %slot; br label %loop
        loop:; %x = phi %S [%a, %entry], [%next, %loop]; %y = phi %S [%b, %entry], [%x, %loop]; %i = phi i32 [0, %entry], [%j, %loop]
        %next = call %S @swap(%S %y, ptr addrspace(5) byval(%S) %slot)
        %j = add i32 %i, 1; %again = icmp ult i32 %j, 3; br i1 %again, label %loop, label %end
        end:; %n = load i8, GLOBAL %pc; %odd = trunc i8 %n to i1; %r = select i1 %odd, %S %next, %S %x
        %h = extractvalue %S %r, 1; %u = extractvalue %S %r, 2, 0, 1; %v = extractvalue %S %r, 2, 1, 0; %w = extractvalue %S %r, 3
        store <3 x half> %h, GLOBAL %pr; store <5 x i8> %u, GLOBAL %pa; store i64 %v, GLOBAL %pb; store <{ i8, i32 }> %w, GLOBAL %pc";
    agree_with(prelude, body);
}

#[test]
fn a_slot_in_a_loop() {
    let body = "br label %loop; loop:; %i = phi i32 [0, %entry], [%j, %loop]; %slot = alloca [2 x i32]
        %v = load i32, GLOBAL %pa; %w = mul i32 %v, 3; %second = getelementptr i32, ptr %slot, i32 1; store i32 %w, ptr %second
        call void @llvm.memcpy(GLOBAL %pa, ptr %second, i32 4, i1 false)
        %j = add i32 %i, 1; %again = icmp ult i32 %j, 3; br i1 %again, label %loop, label %end; end:";
    agree_with("", body);
}

#[test]
fn initializers_and_addresses() {
    let prelude = r#"@table = addrspace(1) constant { i8, [3 x i16], <2 x double>, [4 x i8], <8 x i1>, i128 }
          { i8 -3, [3 x i16] [i16 1, i16 u0xBEEF, i16 -1], <2 x double> splat (double 1.5), [4 x i8] c"a\00\\z",
            <8 x i1> <i1 1, i1 0, i1 0, i1 1, i1 1, i1 0, i1 1, i1 0>, i128 -36893488147419103233 }
        @inside = addrspace(1) global GLOBAL getelementptr ({ i8, [3 x i16] }, GLOBAL @table, i32 0, i32 1, i64 1)
        @other = alias i8, GLOBAL getelementptr (i8, GLOBAL @table, i64 32)"#;
    let body = "call void @llvm.memcpy(GLOBAL %pr, GLOBAL @table, i32 56, i1 false)
        %p = load GLOBAL, GLOBAL @inside; %v = load i16, GLOBAL %p; store i16 %v, GLOBAL %pa
        %w = load i32, ptr addrspacecast (GLOBAL @other to ptr); %n = load i8, GLOBAL %pb; %i = ashr i8 %n, 6
        %q = getelementptr inbounds [2 x { i8, i32, i16 }], GLOBAL %pc, i64 1, i8 %i, i32 1; store i32 %w, GLOBAL %q";
    agree_with(prelude, body);
}
