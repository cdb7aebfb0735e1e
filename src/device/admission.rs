//! The launches that a card would refuse, or that Warploom cannot run.

use LaunchProblem::*;

use super::occupancy::{block_registers, thread_registers};
use super::{Launch, LaunchOptions, Limit, Occupancy};
use crate::files::InputError;
use crate::isa::{Feature, Origin, Unsupported, abi};
use crate::model::Model;
use crate::module::short_name;

/// CUDA's limits on a block's depth and a thread's stack.
const MAX_BLOCK_DEPTH: u32 = 64;
const MAX_STACK_BYTES: u32 = 512 << 10;

#[derive(Clone, Debug, thiserror::Error)]
#[error("kernel `{kernel}` {problem}")]
pub struct BadLaunch {
    kernel: String,
    pub problem: LaunchProblem,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum LaunchProblem {
    #[error("cannot be read: {0}")]
    Unreadable(InputError),
    #[error("has no code")]
    NoCode,
    #[error("uses what Warploom does not model:{}", String::from_iter(.0.iter().map(unsupported_line)))]
    Unmodelled(Vec<Unsupported>),
    /// With the first use of each feature.
    #[error("uses what the {card} lacks:{}", String::from_iter(.uses.iter().map(feature_line)))]
    Lacking { card: String, uses: Vec<(Feature, Origin)> },
    #[error(transparent)]
    Configuration(#[from] BadConfiguration),
    #[error("cannot run in clusters of {cluster:?}: {why}")]
    Cluster { cluster: [u32; 3], why: String },
    #[error(transparent)]
    Resources(#[from] Shortage),
    #[error("is cooperative, and its blocks do not all fit the card at once")]
    TooLarge,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum BadConfiguration {
    #[error("takes {takes} arguments, not {given}")]
    Arguments { takes: usize, given: usize },
    #[error("takes {takes} bytes as argument {number}, not {given}")]
    ArgumentSize { number: u32, takes: u32, given: usize },
    #[error("has parameter {0} outside its constant bank")]
    ParameterPlace(u32),
    #[error("cannot run in a grid of {grid:?}: each size must be from 1 to {most:?}")]
    Grid { grid: [u32; 3], most: [u32; 3] },
    #[error("cannot run in blocks of {block:?}: it takes 1 to {most} threads, at most {MAX_BLOCK_DEPTH} in z")]
    Block { block: [u32; 3], most: u32 },
    #[error("must run in blocks of {required:?}, not {block:?}")]
    RequiredBlock { block: [u32; 3], required: [u32; 3] },
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Shortage {
    #[error("needs {needs} {unit} a thread, and the card allows {allowed}")]
    Thread { unit: &'static str, needs: u32, allowed: u32 },
    #[error("does not fit the card: a block needs {needs} {unit}, and an SM has {has}{remark}")]
    Block { unit: &'static str, needs: u32, has: u32, remark: &'static str },
}

fn unsupported_line(Unsupported { origin, reason }: &Unsupported) -> String {
    format!("\n  {}:{}: `{}`: {reason}", origin.module_line.file, origin.module_line.number, origin.text)
}

fn feature_line((feature, Origin { module_line: line, text, .. }): &(Feature, Origin)) -> String {
    format!("\n  {feature}: `{text}` at {}:{}", line.file, line.number)
}

impl Launch {
    pub fn check(&self, model: &Model, options: LaunchOptions) -> Result<Occupancy, BadLaunch> {
        let checked = || {
            self.check_code(model)?;
            self.check_arguments()?;
            let mut occupancy = self.check_resources(model, self.check_shape(model)?)?;
            if let Some(percent) = options.carve_out {
                occupancy = occupancy.preferring(model, percent, Some(self.kernel.shared_bytes + self.shared_bytes));
            }
            occupancy = self.check_clusters(model, occupancy)?;
            if options.cooperative && occupancy.waves > 1.0 { Err(TooLarge) } else { Ok(occupancy) }
        };
        checked().map_err(|problem| BadLaunch { kernel: short_name(&self.kernel.name), problem })
    }

    fn check_code(&self, model: &Model) -> Result<(), LaunchProblem> {
        let kernel = &self.kernel;
        if let Some(flaw) = &kernel.flaw {
            return Err(Unreadable(flaw.clone()));
        } else if !kernel.unsupported.is_empty() {
            return Err(Unmodelled(kernel.unsupported.clone()));
        } else if kernel.code.is_empty() {
            return Err(NoCode);
        }
        let first_use = |&feature: &Feature| {
            let pc = kernel.code.iter().position(|instruction| instruction.needs(feature))?;
            Some((feature, kernel.origins[pc].clone()))
        };
        let uses: Vec<_> = model.lacks.iter().filter_map(first_use).collect();
        if uses.is_empty() { Ok(()) } else { Err(Lacking { card: model.name.clone(), uses }) }
    }

    fn check_arguments(&self) -> Result<(), BadConfiguration> {
        let parameters = &self.kernel.parameters;
        if parameters.len() != self.arguments.len() {
            return Err(BadConfiguration::Arguments { takes: parameters.len(), given: self.arguments.len() });
        }
        for (number, (parameter, argument)) in (1..).zip(parameters.iter().zip(&self.arguments)) {
            if parameter.size as usize != argument.len() {
                return Err(BadConfiguration::ArgumentSize { number, takes: parameter.size, given: argument.len() });
            } else if parameter.offset.saturating_add(parameter.size) > abi::CONSTANT_BANK_BYTES {
                return Err(BadConfiguration::ParameterPlace(number));
            }
        }
        Ok(())
    }

    /// Returns the threads in a block.
    fn check_shape(&self, model: &Model) -> Result<u32, BadConfiguration> {
        let &Self { ref kernel, grid, block, .. } = self;
        if grid.iter().zip(model.launch.max_grid).any(|(&size, most)| size == 0 || size > most) {
            return Err(BadConfiguration::Grid { grid, most: model.launch.max_grid });
        }
        let threads = block.iter().fold(1_u32, |threads, &size| threads.saturating_mul(size));
        let most = model.launch.max_threads.min(kernel.max_threads.unwrap_or(u32::MAX));
        if threads == 0 || threads > most || block[2] > MAX_BLOCK_DEPTH {
            return Err(BadConfiguration::Block { block, most });
        }
        match kernel.required_block {
            Some(required) if required != block => Err(BadConfiguration::RequiredBlock { block, required }),
            _ => Ok(threads),
        }
    }

    /// Returns the occupancy that they leave.
    fn check_clusters(&self, model: &Model, occupancy: Occupancy) -> Result<Occupancy, LaunchProblem> {
        let (limits, blocks) = (self.kernel.clusters, self.cluster_blocks());
        let require = |holds: bool, why: &dyn std::fmt::Display| match holds {
            true => Ok(()),
            false => Err(LaunchProblem::Cluster { cluster: self.clusters().unwrap_or([1; 3]), why: why.to_string() }),
        };
        let Some(cluster) = self.clusters() else {
            return require(!limits.are_needed, &"it has to be given a size of them").map(|()| occupancy);
        };
        require(!model.lacks.contains(&Feature::Clusters), &format_args!("the {} lacks them", model.name))?;
        let (required, most) = (
            limits.required.unwrap_or(cluster),
            model.block_clusters.max_size.min(limits.max_blocks.unwrap_or(u32::MAX)),
        );
        require(required == cluster, &format_args!("it was compiled for {required:?}"))?;
        require((1..=most).contains(&blocks), &format_args!("one takes 1 to {most} blocks"))?;
        let divides = self.grid.iter().zip(cluster).all(|(blocks, size)| blocks.is_multiple_of(size));
        require(divides, &format_args!("a grid of {:?} is no whole number of them", self.grid))?;
        let occupancy = occupancy.in_clusters(model, self.blocks(), blocks);
        require(occupancy.waves.is_finite(), &"no GPC has as many SMs").map(|()| occupancy)
    }

    fn check_resources(&self, model: &Model, threads: u32) -> Result<Occupancy, Shortage> {
        let (kernel, registers) = (&self.kernel, thread_registers(model, &self.kernel));
        for (unit, needs, allowed) in [
            ("registers", registers, model.registers.per_thread),
            ("bytes of stack", kernel.stack_bytes, MAX_STACK_BYTES),
        ] {
            if needs > allowed {
                return Err(Shortage::Thread { unit, needs, allowed });
            }
        }
        let occupancy = Occupancy::of(model, kernel, self.blocks(), threads, self.shared_bytes);
        let (unit, needs, has) = match occupancy.limit {
            _ if occupancy.blocks_per_sm > 0 => return Ok(occupancy),
            Limit::Registers => {
                ("registers", block_registers(model, registers, occupancy.warps_per_block), model.registers.per_sm)
            }
            Limit::SharedMemory => {
                ("bytes of shared memory", occupancy.shared_bytes.max(self.shared_bytes), model.l1.most_shared_bytes())
            }
            Limit::Warps | Limit::Blocks => ("warps", occupancy.warps_per_block, model.sm.max_warps),
        };
        let is_split = occupancy.limit == Limit::Registers && !model.registers.per_block;
        Err(Shortage::Block {
            unit,
            needs,
            has,
            remark: if is_split { ", split evenly among its schedulers" } else { "" },
        })
    }
}
