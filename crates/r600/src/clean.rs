//! Removes what selection made in case it was needed. Each pass is linear.

use cranelift_entity::EntityRef;
use r600_isa::AluOp;

use crate::mir::{Action, Function, Inst, Order, Role, Source, Var};

const NOWHERE: u32 = u32::MAX;

fn erase(inst: &mut Inst) {
    *inst = Inst {
        action: Action::Nothing,
        order: Order::FREE,
        results: [None; 4],
        operands: 0..0,
        ..*inst
    };
}

/// Keeps what has an effect, and what that needs.
pub fn remove_dead_code(func: &mut Function) {
    // The writers of each variable, as a list. One that has several is their only result.
    let (mut last_writer, mut earlier_writer) =
        (vec![NOWHERE; func.vars.len()], vec![NOWHERE; func.insts.len()]);
    let (mut is_kept, mut work) = (vec![false; func.insts.len()], Vec::new());
    for (index, inst) in func.insts.iter().enumerate() {
        for var in inst.defined() {
            earlier_writer[index] = std::mem::replace(&mut last_writer[var.index()], index as u32);
        }
        if inst.order.writes != 0 || matches!(inst.action, Action::Predicate(_)) {
            is_kept[index] = true;
            work.push(index);
        }
    }
    let mut is_read = vec![false; func.vars.len()];
    while let Some(index) = work.pop() {
        for var in func.used_by(&func.insts[index]) {
            is_read[var.index()] = true;
            let mut writer = std::mem::replace(&mut last_writer[var.index()], NOWHERE);
            while writer != NOWHERE {
                if !std::mem::replace(&mut is_kept[writer as usize], true) {
                    work.push(writer as usize);
                }
                writer = earlier_writer[writer as usize];
            }
        }
    }
    for (inst, is_kept) in func.insts.iter_mut().zip(is_kept) {
        inst.results = inst.results.map(|result| result.filter(|var| is_read[var.index()]));
        if !is_kept {
            erase(inst);
        }
    }
}

/// The two ends of a plain move between variables.
fn copy(func: &Function, inst: &Inst) -> Option<(Var, Var)> {
    let (Action::Alu(AluOp::MOV), [from]) = (inst.action, func.operands_of(inst)) else {
        return None;
    };
    Some((inst.results[0]?, from.var().filter(|_| !from.has_modifiers())?))
}

/// Removes the moves that stand for phis, where both ends can be one variable.
pub fn remove_copies(func: &mut Function) {
    if func.vars.values().all(|var| var.role == Role::Plain) {
        return;
    }
    let (mut last_read, mut last_write) =
        (vec![0; func.vars.len()], vec![NOWHERE; func.vars.len()]);
    for (index, inst) in (0..).zip(&func.insts) {
        func.used_by(inst).for_each(|var| last_read[var.index()] = index);
        inst.defined().for_each(|var| last_write[var.index()] = index);
    }
    let mut names: Vec<Var> = func.vars.keys().collect();
    let is_free = |func: &Function, names: &[Var], var: Var| {
        let data = func.vars[var];
        data.role == Role::Plain && data.channel.is_none() && names[var.index()] == var
    };
    let sections: Vec<_> = func.sections().map(|(section, _)| section).collect();
    for (section, index) in
        sections.iter().flat_map(|section| section.clone().map(move |index| (section, index)))
    {
        let Some((to, from)) = copy(func, &func.insts[index]) else { continue };
        let written = last_write[from.index()] as usize;
        if func.vars[from].role == Role::Carried {
            // The copy at a loop's start is needless if nothing reads it after the loop's end.
            if !is_free(func, &names, to) || last_read[to.index()] as usize > written {
                continue;
            }
            (names[to.index()], last_read[from.index()]) = (from, last_read[to.index()]);
        } else {
            // A result can go straight to its phi, if that overwrites nothing that is still wanted.
            let is_back_edge =
                func.vars[to].role == Role::Carried && last_write[to.index()] as usize == index;
            let is_harmless = match func.vars[to].role {
                Role::Plain => false,
                _ if is_back_edge => last_read[to.index()] as usize <= written,
                Role::Merged => (last_read[from.index()] as usize) < section.end,
                Role::Carried => last_read[from.index()] as usize == index,
            };
            if !is_harmless || !section.contains(&written) || !is_free(func, &names, from) {
                continue;
            }
            names[from.index()] = to;
        }
        erase(&mut func.insts[index]);
    }
    for operand in &mut func.operands {
        if let Source::Var(var) = &mut operand.source {
            *var = names[var.index()];
        }
    }
    for var in func.insts.iter_mut().flat_map(|inst| inst.results.iter_mut().flatten()) {
        *var = names[var.index()];
    }
}
