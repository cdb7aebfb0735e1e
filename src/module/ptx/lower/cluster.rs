//! What the blocks of a cluster do together: their barrier, their addresses, and stores that a barrier counts.

use super::Lowering;
use super::atomic::atomic_operation;
use super::control::memory_scope;
use super::form::{Form, Lowered};
use super::memory::{Target, WIDEST_ACCESS, vector_length};
use crate::isa::{AccessKind, Class, LaneMask, Operation, Scope, Space, Special, abi};
use crate::module::ptx::routine::{Input, Ordering, immediate};
use crate::module::ptx::types::{StateSpace, Type};

const RANK_SHIFT: u32 = abi::WINDOW_BYTES.ilog2();

impl<'a> Lowering<'a, '_> {
    pub fn rank(&mut self) -> Input {
        self.special(Special::Rank)
    }

    /// The address of a block's own shared variable. Only where a module knows of clusters does the rank matter.
    pub fn in_own_block(&mut self, offset: Input) -> Input {
        if !self.unit.module.names_clusters {
            return offset;
        }
        let rank = self.rank();
        let window = self.shift_left(rank, immediate(RANK_SHIFT));
        self.add(window, offset)
    }

    pub fn cluster_barrier(&mut self, form: &mut Form<'a>) -> Lowered {
        let (arrives, semantics) =
            (form.choose(&[("arrive", true), ("wait", false)]), form.one_of(&["release", "acquire", "relaxed"]));
        let is_aligned = form.flag("aligned");
        let arrives = form.require(arrives, "`.arrive` or `.wait`")?;
        form.operands::<0>()?;
        if !is_aligned {
            self.machine(Operation::Nop, Class::Convergence, &[immediate(LaneMask::MAX)]).gathers = true;
        }
        if arrives && semantics != Some("relaxed") {
            self.release(Scope::Device);
        }
        self.machine(if arrives { Operation::ArriveAtCluster } else { Operation::WaitAtCluster }, Class::Barrier, &[]);
        if !arrives {
            self.acquire(Scope::Device);
        }
        Ok(())
    }

    /// `mapa` and `getctarank`.
    pub fn map_address(&mut self, form: &mut Form<'a>) -> Lowered {
        form.flag("shared::cluster");
        let (of, maps) = (form.type_among(&[Type::U32, Type::U64])?, form.opcode == "mapa");
        let (destination, sources) = form.destination_and(1 + usize::from(maps))?;
        let [low, high] = self.address_of(&sources[0])?.1;
        if maps {
            let rank = self.word(&sources[1])?;
            let mapped = self.permute(rank, low, 0x0654);
            self.write(destination, of, &[mapped, high][..of.words()])
        } else {
            let rank = self.shift_right(false, low, immediate(RANK_SHIFT));
            self.write(destination, Type::U32, &[rank])
        }
    }

    /// `st.async` and `red.async`.
    pub fn send(&mut self, form: &mut Form<'a>) -> Lowered {
        form.accept(&["weak", "relaxed", "shared::cluster", "mbarrier::complete_tx::bytes"]);
        memory_scope(form);
        let (count, of) = (vector_length(form), form.data_type()?);
        let (reduction, bytes) =
            ((form.opcode == "red").then(|| atomic_operation(form, of)).transpose()?, of.bytes() * count as u32);
        if of.bytes() < 4 || bytes > WIDEST_ACCESS {
            return form.refuse_type(of);
        }
        let [address, value, barrier] = form.operands()?;
        let target = Target {
            space: Space::Cluster,
            ordering: Ordering::Strong,
            ..self.target(address, Some(StateSpace::Shared))?
        };
        let mut data = self.read_vector(value, of, count)?;
        data.push(self.shared_address(barrier)?);
        self.access(AccessKind::Send(reduction), target, bytes, &data, 0);
        Ok(())
    }
}
