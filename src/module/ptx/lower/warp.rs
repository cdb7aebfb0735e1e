//! Operations across the lanes of a warp.

use super::Lowering;
use super::atomic::{REDUCTIONS, operation_named};
use super::build::{A, B, DIFFERENT};
use super::form::{Form, Lowered};
use crate::isa::{Collective, Compute, Shuffle, Special, Vote};
use crate::module::ptx::routine::*;
use crate::module::ptx::syntax::Operand;
use crate::module::ptx::types::Type;

const SHUFFLES: [(&str, Shuffle); 4] =
    [("idx", Shuffle::Index), ("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly)];

impl<'a> Lowering<'a, '_> {
    /// Returns the word and the predicate that it gives. With `members`, it waits for those lanes.
    fn collective(
        &mut self,
        operation: Collective,
        inputs: &[Input],
        members: Option<&Operand<'a>>,
    ) -> Lowered<[Input; 2]> {
        let members = members.map(|members| self.word(members)).transpose()?;
        let inputs: Inputs = inputs.iter().copied().chain(members).collect();
        let outputs = self.step(Action::Compute(Compute::Collective(operation)), &inputs, 1, 1);
        self.last_step().gathers = members.is_some();
        Ok([outputs[0], outputs[1]])
    }

    pub fn shuffle(&mut self, form: &mut Form<'a>) -> Lowered {
        let (mode, synchronises, of) = (form.choose(&SHUFFLES), form.flag("sync"), form.type_among(&[Type::B32])?);
        let mode = form.require(mode, "`.idx`, `.up`, `.down` or `.bfly`")?;
        let (destination, sources) = form.destination_and(3 + usize::from(synchronises))?;
        let inputs = self.read_all(&sources[..3], of)?;
        let [value, in_range] = self.collective(Collective::Shuffle(mode), &inputs, sources.get(3))?;
        self.write_pair(destination, of, value, in_range)
    }

    pub fn vote(&mut self, form: &mut Form<'a>) -> Lowered {
        let synchronises = form.flag("sync");
        if form.opcode == "elect" {
            let [destination, members] = form.operands()?;
            let (mask, own) = (self.word(members)?, self.special(Special::LanesEqual));
            let own = self.logic(A & B, [mask, own, ZERO]);
            let is_member = self.compare(DIFFERENT, false, own, ZERO);
            let [lane, is_chosen] = self.collective(Collective::Elect, &[is_member], Some(members))?;
            return self.write_pair(destination, Type::B32, lane, is_chosen);
        }
        let mode = form.choose(&[("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Equal), ("ballot", Vote::Any)]);
        let of = form.type_among(&[Type::B32, Type::Pred])?;
        let votes = form.opcode == "vote";
        let mode = form.require(mode.or((!votes).then_some(Vote::Any)), "`.all`, `.any`, `.uni` or `.ballot`")?;
        let (destination, sources) = form.destination_and(usize::from(votes) + usize::from(synchronises))?;
        let vote = sources.first().map_or(Ok(TRUE), |vote| self.predicate(vote))?;
        let outputs = self.collective(Collective::Vote(mode), &[vote], sources.get(1))?;
        self.write(destination, of, &[outputs[usize::from(of == Type::Pred)]])
    }

    pub fn match_lanes(&mut self, form: &mut Form<'a>) -> Lowered {
        form.flag("sync");
        let of = form.type_among(&[Type::B32, Type::B64])?;
        let wide = of == Type::B64;
        let operation = form.choose(&[("any", Collective::MatchAny { wide }), ("all", Collective::MatchAll { wide })]);
        let operation = form.require(operation, "`.any` or `.all`")?;
        let [destination, a, members] = form.operands()?;
        let a = self.read(a, of)?;
        let [lanes, all_agree] = self.collective(operation, &a, Some(members))?;
        self.write_pair(destination, Type::B32, lanes, all_agree)
    }

    pub fn reduce(&mut self, form: &mut Form<'a>) -> Lowered {
        form.flag("sync");
        let of = form.type_among(&[Type::B32, Type::U32, Type::S32])?;
        let operation = operation_named(form.one_of(REDUCTIONS), form, of)?;
        let [destination, a, members] = form.operands()?;
        let a = self.word(a)?;
        let [result, _] = self.collective(Collective::Reduce(operation), &[a], Some(members))?;
        self.write(destination, of, &[result])
    }
}
