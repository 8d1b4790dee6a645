//! The late passes, in order. None changes an edge.

use ir::{Error, Function, Passes};

use crate::{
    Context, Prepared, address, dead_code, demanded, hoist, merge, multiples, sink, strength,
};

/// Afterwards the function has no dead instruction, its control flow is in the normal form of
/// [`ir::Cfg`], and a value that leaves a divergent loop does so through a phi.
///
/// For PTX, only the passes on accesses run: NVIDIA's assembler does the work of the others.
pub fn prepare<'cx>(
    func: &mut Function,
    cx: &'cx mut Context,
    passes: &mut Passes,
) -> Result<&'cx Prepared, Error> {
    let Prepared { cfg, divergence, uses, homes, objects } = &mut cx.prepared;
    func.legalized = true;
    passes.run("normalize", func, |func| {
        cfg.normalize(func);
        dead_code::remove(func, uses);
        Ok(())
    })?;
    passes.optional("demanded", func, |func| {
        if !cx.is_virtual && demanded::drop_unread_bits(func, cfg) {
            dead_code::remove(func, uses);
        }
    })?;
    passes.run("divergence", func, |func| {
        homes.compute(func);
        if cx.is_virtual {
            divergence.ignore(func);
        } else {
            divergence.compute(func, cfg, homes);
        }
        Ok(())
    })?;
    passes.optional("addresses", func, |func| {
        address::split_addresses(func, cfg, homes, divergence, cx.offset_bits);
    })?;
    objects.clear();
    passes.optional("merge", func, |func| {
        merge::merge_accesses(func, cfg, objects, divergence, cx.is_virtual, cx.is_visa)
    })?;
    passes.optional("multiples", func, |func| multiples::step_multiples(func, cfg, divergence))?;
    passes.run("dead-code", func, |func| {
        dead_code::remove(func, uses);
        homes.compute(func);
        Ok(())
    })?;
    if cx.is_virtual {
        return Ok(&cx.prepared);
    }
    if !cfg.loops.is_empty() {
        passes.optional("hoist", func, |func| {
            hoist::hoist(func, cfg, homes, divergence, uses, cx.is_visa)
        })?;
        passes.optional("strength", func, |func| {
            if strength::reduce(func, cfg, homes, divergence) {
                dead_code::remove(func, uses);
            }
        })?;
    }
    if func.blocks.len() > 1 {
        passes.optional("sink", func, |func| sink::sink(func, cfg, homes, divergence, uses))?;
    }
    passes.run("prepare", func, |func| {
        // Without loops, divergence has stayed exact.
        if !cfg.loops.is_empty() {
            divergence.compute(func, cfg, homes);
            let count = func.insts.len();
            divergence.close_loops(func, cfg, homes);
            if func.insts.len() > count {
                dead_code::remove(func, uses);
            }
        }
        for &value in func.blocks.values().flat_map(|data| &data.insts) {
            if func[value].op.access().is_some() {
                let address = func.args(value)[0];
                objects.of(func, func.split_address(address).0);
                objects.of(func, address);
            }
        }
        Ok(())
    })?;
    Ok(&cx.prepared)
}
