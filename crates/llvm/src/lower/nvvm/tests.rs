//! Checks every row of the table, in every form that it has.

use super::pattern::{self, Choices};
use super::signature::Signature;
use super::table::{self, Action};
use crate::Reader;

/// Gives `visit` each name that a pattern matches.
fn spell(
    pattern: &'static str,
    start: &str,
    choices: &mut Choices,
    visit: &mut dyn FnMut(&str, &Choices),
) {
    let (plain, rest) =
        pattern.split_at(pattern.bytes().take_while(|&it| !pattern::is_special(it)).count());
    let start = format!("{start}{plain}");
    if let Some((alternatives, rest)) = pattern::alternatives(rest) {
        for (spelling, choice) in alternatives {
            choices.push(choice);
            spell(rest, &format!("{start}{spelling}"), choices, visit);
            choices.pop();
        }
    } else if let Some((group, rest)) = rest.split_at_checked(2) {
        spell(rest, &(start + &pattern::expand(group, choices, &[])), choices, visit);
    } else {
        visit(&start, choices);
    }
}

/// A module that calls an intrinsic with each of its flags set, and how many other
/// values it passes.
fn caller(name: &str, signature: &Signature) -> (String, usize) {
    let (mut params, mut args) = (Vec::new(), Vec::new());
    for operand in &signature.operands {
        for _ in 0..operand.count {
            let class = operand.class;
            if let Some(bounds) = operand.constant {
                args.push(format!("{class} {}", bounds.most.min(bounds.least.max(1))));
            } else {
                params.push(format!("{class} %a{}", params.len()));
                args.extend(params.last().cloned());
            }
        }
    }
    let (result, count) = (signature.result_type(), params.len());
    let prefix = if name.starts_with("llvm.") { "" } else { "llvm.nvvm." };
    let text = format!(
        "target triple = \"nvptx64\"
        define void @f({}) {{
          call {result} @{prefix}{name}({})
          ret void
        }}",
        params.join(", "),
        args.join(", "),
    );
    (text, count)
}

#[test]
fn every_form_of_every_row_uses_all_its_operands() {
    let (mut reader, mut module, mut forms) = (Reader::default(), ir::Module::default(), 0);
    for row in table::rows().filter(|row| matches!(row.action, Action::Text(_))) {
        spell(row.name, "", &mut Choices::new(), &mut |name, choices| {
            let signature = Signature::parse(&pattern::expand(row.signature, choices, &[]));
            let (text, values) = caller(name, &signature);
            reader.parse(text.as_bytes(), false).expect(&text);
            reader.lower(&mut module).expect(&text);
            let asm = module.asms.values().next().expect(&text);
            let mut used = vec![false; asm.outputs.len() + asm.inputs.len()];
            for piece in asm.pieces().expect(&text) {
                match piece {
                    ir::AsmPiece::Operand { index, .. } => used[index] = true,
                    ir::AsmPiece::Text(part) => {
                        assert!(!part.contains(['#', '@', '&', '(', ')']), "{}", asm.template);
                    }
                    ir::AsmPiece::Special(name) => assert_eq!(name, "aligned"),
                }
            }
            assert!(!used.contains(&false) && asm.inputs.len() >= values, "{name}: {asm:?}");
            forms += 1;
        });
    }
    assert!(forms > 3000, "{forms}");
}
