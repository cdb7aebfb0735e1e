//! Arrive-and-wait barriers: 64-bit words of shared memory, which PTX calls `mbarrier`.
//!
//! Compiled code sets them up with plain arithmetic, so their layouts are the hardware's. Bit 63 is
//! the phase, and counts are stored negated.

/// An operation on the word, which returns its old value unless it is a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mbarrier {
    /// `ATOMS.ARRIVE`, before sm_90. The low word is 2^30 less the expected arrivals, and the high
    /// word counts up into the phase.
    Count,
    /// `SYNCS.ARRIVE`. The phase ends when neither arrivals nor bytes are pending. With `drops`,
    /// later phases expect as many arrivals fewer.
    Arrive { arrivals: Amount, bytes: Amount, drops: bool },
    /// `SYNCS.PHASECHK`: succeeds if the phase differs from bit 31 of the operand.
    Test,
    /// A test that may sleep until it would succeed: `try_wait`.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Amount {
    Fixed(i8),
    Operand,
    MinusOperand,
}

const PHASE: u64 = 1 << 63;
const EXPECTED: Field = Field { position: 1, bits: 20 };
const BYTES: Field = Field { position: 21, bits: 21 };
const PENDING: Field = Field { position: 43, bits: 20 };

impl Mbarrier {
    pub const BYTES: u8 = 8;
    /// What a copy does as its bytes land.
    pub const COUNT_BYTES: Self =
        Self::Arrive { arrivals: Amount::Fixed(0), bytes: Amount::MinusOperand, drops: false };

    pub fn is_test(self) -> bool {
        matches!(self, Self::Test | Self::Wait)
    }

    /// The arrivals and the bytes that the present phase of a word still lacks.
    pub fn lacking(word: u64) -> (i64, i64) {
        (-PENDING.signed(word), BYTES.signed(word))
    }

    pub fn apply(self, old: u64, operand: u64) -> u64 {
        match self {
            Self::Count => {
                let counted = old.wrapping_add(1 << 32);
                let reload = (old as u32).wrapping_add(1 << 30) << 1 >> 1;
                if (counted ^ old) & PHASE == 0 { counted } else { counted | u64::from(reload) << 32 }
            }
            Self::Arrive { arrivals, bytes, drops } => {
                let arrivals = arrivals.given(operand);
                let word = BYTES.add(PENDING.add(old, arrivals), bytes.given(operand));
                let word = EXPECTED.add(word, if drops { arrivals } else { 0 });
                let is_over = word != old && PENDING.of(word) == 0 && BYTES.of(word) == 0;
                if is_over { PENDING.add(word ^ PHASE, EXPECTED.of(word)) } else { word }
            }
            Self::Test | Self::Wait => old,
        }
    }

    pub fn has_moved_on(word: u64, operand: u64) -> bool {
        (word ^ operand << 32) & PHASE != 0
    }
}

impl Amount {
    fn given(self, operand: u64) -> u64 {
        match self {
            Self::Fixed(amount) => i64::from(amount).cast_unsigned(),
            Self::Operand => operand,
            Self::MinusOperand => operand.wrapping_neg(),
        }
    }
}

#[derive(Clone, Copy)]
struct Field {
    position: u32,
    bits: u32,
}

impl Field {
    fn of(self, word: u64) -> u64 {
        word >> self.position & ((1 << self.bits) - 1)
    }

    fn signed(self, word: u64) -> i64 {
        (self.of(word) << (64 - self.bits)).cast_signed() >> (64 - self.bits)
    }

    /// Wraps around within the field.
    fn add(self, word: u64, amount: u64) -> u64 {
        let mask = ((1 << self.bits) - 1) << self.position;
        word & !mask | word.wrapping_add(amount << self.position) & mask
    }
}
