//! What can be wrong with a listing, and with one of its instructions.

use super::symbols::Unresolved;
use crate::isa::UnmodelledConstant;

/// It stops the whole module.
#[derive(Debug, thiserror::Error)]
pub enum BadLine {
    #[error("expected a `.section` first: make the listing with `nvdisasm -hex`")]
    NoSection,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("this instruction lacks the two words with its control bits, which `nvdisasm -hex` prints")]
    NoEncoding,
    #[error("unknown directive `{0}`")]
    Directive(String),
    #[error("this code is for sm_{0}; Warploom reads sm_80 to sm_90")]
    Target(String),
    #[error("there is already a section `{0}`")]
    SecondSection(String),
    #[error("a module may hold at most 256 MiB of initialised data")]
    TooMuchData,
}

/// It stops only the kernels that can reach the instruction.
#[derive(Debug, thiserror::Error)]
pub enum Undecodable {
    #[error("`{0}` is no predicate")]
    Guard(String),
    #[error("opcode `{0}` is not modelled")]
    Opcode(String),
    #[error("{0} are not modelled")]
    Feature(&'static str),
    #[error("this form of `{0}` is not modelled")]
    Form(String),
    #[error("modifier `.{modifier}` of `{opcode}` is not modelled")]
    Modifier { opcode: String, modifier: String },
    #[error("operand `{operand}` of `{opcode}` is not modelled")]
    Operand { opcode: String, operand: String },
    #[error("`{0}` lacks an operand")]
    MissingOperand(String),
    #[error("a block has barriers 0 to 15")]
    Barrier,
    #[error("the module must first be linked with nvlink")]
    Unlinked,
    #[error("too many addresses of globals")]
    TooManyAddresses,
    #[error(transparent)]
    Symbol(#[from] Unresolved),
    #[error(transparent)]
    Constant(#[from] UnmodelledConstant),
}
