//! Branches, barriers and fences.

use super::form::{Form, Lowered, malformed};
use super::{Binding, Lowering};
use crate::isa::{Barrier, Bulk, Class, Operation, Scope};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::{StateSpace, Type};

/// Takes a memory scope. The card fences a cluster as it does the device, and the system is one device.
pub fn memory_scope(form: &mut Form) -> Option<Scope> {
    use Scope::{Block, Device};
    form.choose(&[("cta", Block), ("cluster", Device), ("gpu", Device), ("gl", Device), ("sys", Device)])
}

impl<'a> Lowering<'a, '_> {
    pub fn label(&mut self, name: &'a str) -> Lowered<BlockId> {
        match self.look_up(name) {
            Some(Binding::Label(block)) => Ok(block),
            _ => malformed(format!("`{name}` is not a label in scope")),
        }
    }

    pub fn control(&mut self, form: &mut Form<'a>) -> Lowered {
        form.flag("uni");
        match form.opcode {
            "bra" => {
                let [Operand::Name { name, .. }] = form.operands()? else { return malformed("`bra` takes a label") };
                let target = self.label(name)?;
                self.end_block(TRUE, &[target]);
            }
            "brx" => {
                form.flag("idx");
                let [index, list] = form.operands()?;
                let Some(Binding::Targets(labels @ [_, ..])) = self.named_by(list) else {
                    return malformed("`brx.idx` takes a `.branchtargets` list");
                };
                let targets = labels.iter().map(|name| self.label(name)).collect::<Lowered<Vec<_>>>()?;
                let index = self.word(index)?;
                self.end_block(index, &targets);
            }
            "ret" => {
                form.operands::<0>()?;
                self.end_block(TRUE, &[self.activation.epilogue]);
            }
            "nanosleep" => {
                form.type_among(&[Type::U32])?;
                let [time] = form.operands()?;
                let time = self.word(time)?;
                self.machine(Operation::Sleep, Class::Other, &[time]);
            }
            // It only signals a profiler's counter.
            "pmevent" => {
                form.flag("mask");
                form.operands::<1>()?;
                self.machine(Operation::Nop, Class::Other, &[]);
            }
            // Launches do not overlap.
            "griddepcontrol" => {
                form.one_of(&["launch_dependents", "wait"]);
                form.operands::<0>()?;
                self.machine(Operation::Nop, Class::Other, &[]);
            }
            ending => {
                form.operands::<0>()?;
                if ending != "exit" {
                    self.machine(Operation::Trap, Class::Other, &[]);
                }
                self.exit();
                self.end_block(TRUE, &[]);
            }
        }
        Ok(())
    }

    pub fn barrier(&mut self, form: &mut Form<'a>) -> Lowered {
        if form.flag("cluster") {
            return self.cluster_barrier(form);
        }
        form.flag("cta");
        form.flag("aligned");
        let (is_warp, action) = (form.flag("warp"), form.one_of(&["sync", "arrive", "red"]));
        let action = form.require(action, "`.sync`, `.arrive` or `.red`")?;
        if is_warp {
            let [mask] = form.operands()?;
            let mask = self.word(mask)?;
            self.machine(Operation::Nop, Class::Convergence, &[mask]).gathers = true;
            return Ok(());
        }
        if action == "red" {
            return self.barrier_reduction(form);
        }
        let ([number], count) = form.operands_and(1)?;
        let inputs = [self.word(number)?, count.first().map_or(Ok(ZERO), |count| self.word(count))?];
        let barrier = if action == "sync" { Barrier::Sync } else { Barrier::Arrive };
        self.machine(Operation::Barrier(barrier), Class::Barrier, &inputs);
        Ok(())
    }

    fn barrier_reduction(&mut self, form: &mut Form<'a>) -> Lowered {
        let barrier = form.choose(&[("popc", Barrier::Count), ("and", Barrier::All), ("or", Barrier::Any)]);
        let of = form.type_among(&[Type::U32, Type::Pred])?;
        let barrier = form.require(barrier, "`.popc`, `.and` or `.or`")?;
        let ([destination, number, third], fourth) = form.operands_and(1)?;
        let inputs = match fourth {
            [predicate] => [self.word(number)?, self.word(third)?, self.predicate(predicate)?],
            _ => [self.word(number)?, ZERO, self.predicate(third)?],
        };
        self.machine(Operation::Barrier(barrier), Class::Barrier, &inputs);
        let predicates = usize::from(of == Type::Pred);
        let result =
            self.step(Action::Machine(Operation::BarrierResult, Class::Special), &[], 1 - predicates, predicates);
        self.write(destination, of, &result)
    }

    pub fn fence(&mut self, form: &mut Form<'a>) -> Lowered {
        let (scope, semantics) = (memory_scope(form), form.one_of(&["sc", "acq_rel", "acquire", "release"]));
        if form.one_of(&["mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"]).is_some() {
            form.accept(&["proxy", "async::generic"]);
            return form.operands::<0>().map(drop);
        } else if form.flag("proxy") {
            return self.proxy_fence(form, scope, semantics);
        }
        let scope = form.require(scope, "a scope")?;
        form.operands::<0>()?;
        self.release(scope);
        if semantics != Some("release") {
            self.acquire(scope);
        }
        Ok(())
    }

    /// There is one view of memory, so only the time is left of it.
    fn proxy_fence(&mut self, form: &mut Form<'a>, scope: Option<Scope>, semantics: Option<&str>) -> Lowered {
        if form.flag("tensormap::generic") && semantics == Some("acquire") {
            return self.touch_map(Bulk::ForgetMap, &form.operands::<2>()?[0], None);
        }
        form.one_of(&["async", "alias"]);
        let is_local = form.parse() == Some(StateSpace::Shared);
        form.operands::<0>()?;
        self.release(scope.unwrap_or(if is_local { Scope::Block } else { Scope::Device }));
        Ok(())
    }

    pub fn release(&mut self, scope: Scope) {
        self.machine(Operation::Fence(scope), Class::Other, &[]);
    }

    /// A block shares one L1, so it has nothing to drop.
    pub fn acquire(&mut self, scope: Scope) {
        if scope == Scope::Device {
            self.machine(Operation::InvalidateL1, Class::Other, &[]);
        }
    }
}
