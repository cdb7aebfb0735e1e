//! One pass that simplifies each step in the light of those before it, and merges equal steps.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::logic::table_of;
use super::possible_bits::PossibleBits;
use crate::isa::{Class, Compute, Constants, Predicate, Registers, Special};
use crate::module::ptx::graph::Structure;
use crate::module::ptx::routine::*;

/// How often one step is rewritten in a pass.
const MAX_REWRITES: usize = 8;

/// What a rule makes of a step.
pub enum Folded {
    /// It is not needed: these are its outputs.
    Values(Inputs),
    Step(Action, Inputs),
    /// A comparison whose second output, the opposite outcome, is the one wanted.
    Opposite(Action, Inputs),
}

impl Folded {
    pub fn value(value: Input) -> Option<Self> {
        Some(Self::Values(Inputs::from_slice(&[value])))
    }

    pub fn compute(compute: Compute, inputs: &[Input]) -> Option<Self> {
        Some(Self::Step(Action::Compute(compute), inputs.into()))
    }
}

/// What a pure step does. Steps that agree in it, in their inputs and in the outputs they keep are equal.
#[derive(PartialEq, Eq, Hash)]
enum Meaning {
    Compute(Compute),
    Special(Special),
    WideAdd(u8),
    Delay(Class),
}

/// What is known of a variable.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// An index into the finished steps.
    definition: Option<usize>,
    replacement: Option<Input>,
    readers: u32,
}

pub struct Folder<'a> {
    pub routine: &'a mut Routine,
    structure: Structure,
    pub bits: PossibleBits,
    facts: Vec<Facts>,
    finished: Vec<(BlockId, Step)>,
    known: FxHashMap<(Meaning, Inputs, u32), usize>,
    block: BlockId,
    origin: u32,
}

pub fn fold(routine: &mut Routine) {
    let mut facts = vec![Facts::default(); routine.variables()];
    for variable in routine.blocks.iter_mut().flat_map(Block::inputs_mut).filter_map(|input| input.variable()) {
        facts[variable as usize].readers += 1;
    }
    let (structure, bits) = (Structure::of(routine), PossibleBits::of(routine));
    let (finished, known) = Default::default();
    let mut folder = Folder { routine, structure, bits, facts, finished, known, block: 0, origin: 0 };
    for id in 0..folder.routine.blocks.len() {
        folder.block = id;
        let mut phis = take(&mut folder.routine.blocks[id].phis);
        phis.retain(|phi| !folder.is_trivial(phi));
        folder.routine.blocks[id].phis = phis;
        take(&mut folder.routine.blocks[id].steps).into_iter().for_each(|step| folder.add(step));
    }
    let mut blocks = take(&mut folder.routine.blocks);
    take(&mut folder.finished).into_iter().for_each(|(id, step)| blocks[id].steps.push(step));
    blocks.iter_mut().flat_map(Block::inputs_mut).for_each(|input| *input = folder.resolved(*input));
    folder.routine.blocks = blocks;
}

impl Folder<'_> {
    /// The step that gives an input, whatever its modifier.
    pub fn definition(&self, input: Input) -> Option<&Step> {
        Some(&self.finished[self.facts[input.variable()? as usize].definition?].1)
    }

    /// The operation and inputs of the step that gives an input and nothing else.
    pub fn computed(&self, input: Input) -> Option<(Compute, &[Input])> {
        let step = self.definition(input).filter(|step| step.outputs.len() == 1)?;
        Some((step.compute()?, &step.inputs))
    }

    /// Whether a step of the current block gives it.
    pub fn is_near(&self, input: Input) -> bool {
        let definition = input.variable().and_then(|variable| self.facts[variable as usize].definition);
        definition.is_some_and(|index| self.finished[index].0 == self.block)
    }

    /// Whether its step disappears once the current one absorbs it.
    pub fn is_private(&self, input: Input) -> bool {
        self.is_near(input) && input.variable().is_some_and(|variable| self.facts[variable as usize].readers <= 1)
    }

    /// Adds a step before the current one, and returns its words.
    pub fn insert<const N: usize>(&mut self, compute: Compute, inputs: &[Input]) -> [Input; N] {
        let outputs = [(); N].map(|()| self.routine.new_value(false));
        self.facts.extend([Facts { readers: 1, ..Facts::default() }; N]);
        self.add(Step::new(Action::Compute(compute), inputs, &outputs, self.origin));
        outputs.map(|output| self.resolved(Input::new(output)))
    }

    fn resolved(&self, mut input: Input) -> Input {
        while let Some(replacement) = input.variable().and_then(|variable| self.facts[variable as usize].replacement) {
            input = replacement.modified(input.modifier);
        }
        input
    }

    fn replace(&mut self, outputs: &[Value], replacements: impl IntoIterator<Item = Input>) {
        for (output, replacement) in outputs.iter().zip(replacements) {
            let Some(variable) = output.variable() else { continue };
            self.facts[variable as usize].replacement = Some(replacement);
            if let Some(other) = replacement.variable() {
                let readers = self.facts[variable as usize].readers;
                self.facts[other as usize].readers = self.facts[other as usize].readers.saturating_add(readers);
            }
        }
    }

    /// Replaces a phi that has only one value to choose from.
    fn is_trivial(&mut self, phi: &Phi) -> bool {
        let mut others =
            phi.inputs.iter().map(|&(_, input)| self.resolved(input)).filter(|&input| input != Input::new(phi.output));
        let Some(only) = others.next().filter(|&first| first.value != phi.output && others.all(|other| other == first))
        else {
            return false;
        };
        self.replace(&[phi.output], [only]);
        true
    }

    fn add(&mut self, mut step: Step) {
        self.origin = step.origin;
        step.inputs.iter_mut().for_each(|input| *input = self.resolved(*input));
        for _ in 0..MAX_REWRITES {
            match self.simplify(&step) {
                None => break,
                Some(Folded::Values(values)) => return self.replace(&step.outputs, values),
                Some(Folded::Step(action, inputs)) => (step.action, step.inputs) = (action, inputs),
                Some(Folded::Opposite(action, inputs)) => {
                    (step.action, step.inputs) = (action, inputs);
                    step.outputs.insert(0, Value::True);
                }
            }
        }
        if let Some(meaning) = meaning(&step) {
            let kept = step.outputs.iter().fold(1, |kept, output| kept << 1 | u32::from(output.variable().is_some()));
            let index = self.known.entry((meaning, step.inputs.clone(), kept)).or_insert(self.finished.len());
            match self.finished.get(*index) {
                Some((block, equal)) if self.structure.dominates(*block, self.block) => {
                    return self.replace(&step.outputs, equal.outputs.clone().into_iter().map(Input::new));
                }
                _ => *index = self.finished.len(),
            }
        }
        step.writes().for_each(|variable| self.facts[variable as usize].definition = Some(self.finished.len()));
        self.finished.push((self.block, step));
    }

    fn simplify(&mut self, step: &Step) -> Option<Folded> {
        let inputs = &step.inputs[..];
        let compute = match step.action {
            Action::Access(access, ordering) => return self.access(step, access, ordering),
            Action::WideAdd { shift } => return self.wide_sum(shift, inputs.try_into().ok()?),
            Action::Compute(compute) if step.is_pure() => compute,
            _ => return None,
        };
        match compute {
            Compute::Move => Folded::value(inputs[0]),
            _ if inputs.iter().all(|input| matches!(input.value, Value::Immediate(_) | Value::True)) => {
                Some(Folded::Values(evaluate(compute, step)))
            }
            Compute::Select if inputs[2] == TRUE || inputs[0] == inputs[1] => Folded::value(inputs[0]),
            Compute::Select if inputs[2] == FALSE => Folded::value(inputs[1]),
            _ if let Some(table) = table_of(compute) => self.logic(table, inputs.try_into().ok()?),
            Compute::Bits(operation) => self.bit_operation(operation, inputs),
            Compute::Integer(operation) if step.outputs.iter().all(|output| !output.is_predicate()) => {
                self.integer(operation, inputs)
            }
            _ => self.float(compute, step),
        }
    }
}

fn meaning(step: &Step) -> Option<Meaning> {
    match step.action {
        _ if !step.is_pure() => None,
        Action::Compute(compute) => Some(Meaning::Compute(compute)),
        Action::Special(special) => Some(Meaning::Special(special)),
        Action::WideAdd { shift } => Some(Meaning::WideAdd(shift)),
        Action::Delay { class, .. } => Some(Meaning::Delay(class)),
        _ => None,
    }
}

/// Runs a step whose inputs are all known, in one lane.
fn evaluate(compute: Compute, step: &Step) -> Inputs {
    let number = |variable| step.writes().position(|output| output == variable).map_or(0, |index| index as u16 + 1);
    let mut registers = Registers::default();
    registers.reset(step.outputs.len() + 1, step.outputs.len() + 1);
    compute.execute(&step.instruction(number), &mut registers, &Constants::default(), 1);
    let value = |output: &Value| match *output {
        Value::Word(variable) => immediate(registers.vector[usize::from(number(variable))].0[0]),
        Value::Predicate(variable)
            if registers.test(Predicate { number: number(variable), ..Predicate::TRUE }) & 1 != 0 =>
        {
            TRUE
        }
        _ => FALSE,
    };
    step.outputs.iter().map(value).collect()
}
