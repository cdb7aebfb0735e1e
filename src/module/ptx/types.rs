//! PTX's fundamental types and state spaces.

/// A type, named as its suffix is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Pred,
    B8,
    B16,
    B32,
    B64,
    B128,
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
    U16x2,
    S16x2,
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    Tf32,
    F32,
    F64,
    E4m3x2,
    E5m2x2,
    Texref,
    Samplerref,
    Surfref,
}

impl Type {
    pub fn bytes(self) -> u32 {
        use Type::*;
        match self {
            Pred | B8 | U8 | S8 => 1,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 2,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 4,
            B64 | U64 | S64 | F64 | Texref | Samplerref | Surfref => 8,
            B128 => 16,
        }
    }

    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    /// The registers that a value takes.
    pub fn words(self) -> usize {
        self.bytes().div_ceil(4) as usize
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64 | Self::S16x2)
    }

    /// Whether it is one integer, or untyped bits, of at most 64 bits.
    pub fn is_integer(self) -> bool {
        use Type::*;
        matches!(self, B8 | B16 | B32 | B64 | U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64)
    }

    /// Whether it is one or two 16-bit floats.
    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::F16x2 | Self::Bf16 | Self::Bf16x2)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum StateSpace {
    Reg,
    #[strum(serialize = "param", serialize = "param::entry", serialize = "param::func")]
    Param,
    Local,
    #[strum(serialize = "shared", serialize = "shared::cta")]
    Shared,
    #[strum(serialize = "shared::cluster")]
    Cluster,
    #[strum(serialize = "global", serialize = "tex")]
    Global,
    Const,
}
