//! The functions that the driver lends to kernels. `printf` and a failed `assert` take no time; the device answers the others.

use std::ffi::{CString, c_char, c_int};
use std::{iter, ptr};

use super::access::perform;
use super::spaces::{Job, Work};
use super::{Context, Effect, FaultKind, Outcome, Threads, first_lane, problem, unmodelled};
use crate::isa::abi::DriverFunction;
use crate::isa::{Instruction, LaneMask, Lanes, Space, WARP_SIZE, abi, lanes_of, lanes_where};
use crate::memory::{Addresses, Words};
use crate::sm::driver_calls::DriverCall;

/// No string is read further, and no field is wider.
const MAX_TEXT_BYTES: usize = 1 << 16;
/// The C library takes seconds over the padding of a wider field.
const MAX_WIDTH_DIGITS: usize = 5;

unsafe extern "C" {
    fn snprintf(buffer: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
}

/// One thread's view of memory.
struct Reader<'a, 'b> {
    threads: &'a mut Threads,
    context: &'a mut Context<'b>,
    lane: usize,
    /// It has met an atomic that is not committed yet.
    must_replay: bool,
}

impl Threads {
    pub(super) fn call_driver(
        &mut self,
        instruction: &Instruction,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome {
        let words: [Lanes; 1 + abi::DRIVER_ARGUMENT_WORDS] =
            std::array::from_fn(|source| self.source(instruction, source, context));
        if let [addresses, arguments @ ..] = words
            && let Some(function) = DriverFunction::at(addresses.0[first_lane(enabled)])
            && !matches!(function, DriverFunction::Print | DriverFunction::FailAssertion)
        {
            let (cycle, sm, grid, block) = (context.now, context.sm, context.grid.id, context.block.index);
            let call = DriverCall { cycle, sm, grid, block, warp: self.number, lanes: enabled, function, arguments };
            return self.ask_device(instruction, call, context);
        }
        let (mut printed, mut counts) = (Vec::new(), Lanes::default());
        for lane in lanes_of(enabled) {
            let pointer = |word: usize| u64::from(words[word].0[lane]) | u64::from(words[word + 1].0[lane]) << 32;
            let mut reader = Reader { threads: self, context, lane, must_replay: false };
            match DriverFunction::at(words[0].0[lane]) {
                Some(DriverFunction::Print) => counts.0[lane] = reader.print(pointer(1), pointer(3), &mut printed)?,
                Some(DriverFunction::FailAssertion) => {
                    let mut text = |word| reader.text(pointer(word)).map(|text| text.to_string_lossy().into_owned());
                    let (condition, file, function, line) = (text(1)?, text(3)?, text(7)?, words[5].0[lane]);
                    let what = format!("in {file}:{line}: {function}: Assertion `{condition}` failed");
                    return problem(FaultKind::Assertion, 1 << lane, what);
                }
                _ => return unmodelled(1 << lane, context.grid.kernel.refusal_at(self.paths.pc - 1)),
            }
            if reader.must_replay {
                self.paths.pc -= 1;
                return Ok(Effect::Replay);
            }
        }
        self.write(instruction, &[counts, Lanes::default()], enabled);
        if let Ok(mut all) = context.frozen.printed.lock() {
            all.push((context.now, context.sm, printed));
        }
        Ok(Effect::None)
    }

    fn ask_device(&mut self, instruction: &Instruction, call: DriverCall, context: &mut Context) -> Outcome {
        let (DriverCall { function, lanes, arguments: [low, high, ..], .. }, costs) =
            (call, &context.frozen.model.driver);
        let Some(answers) = context.frozen.driver.ask(call) else {
            self.paths.pc -= 1;
            return Ok(Effect::Replay);
        };
        if let misused @ 1.. = lanes & lanes_where(|lane| answers[lane].is_none()) {
            let what = match function {
                DriverFunction::Free => "frees an address that is no block of the heap",
                _ => "launches a kernel with a bad buffer of arguments, or into a bad stream",
            };
            return problem(FaultKind::IllegalAddress, misused, what.to_owned());
        }
        let mut values = [0, 32].map(|shift| Lanes::from_fn(|lane| (answers[lane].unwrap_or(0) >> shift) as u32));
        if function == DriverFunction::CreateStream {
            let job = Job {
                work: Work::Store,
                bytes: 8,
                addresses: &Addresses { low, high },
                operands: &std::mem::take(&mut values),
            };
            perform(self, Space::Generic, &job, lanes, &mut Words::default(), context)?;
        }
        self.write(instruction, &values, lanes);
        Ok(Effect::Sleep(match function {
            DriverFunction::Allocate => {
                costs.allocate_cycles + u64::from(lanes.count_ones()) * costs.allocate_lane_cycles
            }
            DriverFunction::Free => costs.free_cycles + u64::from(lanes.count_ones()) * costs.free_lane_cycles,
            DriverFunction::Launch => costs.child_call_cycles,
            _ => 0,
        } as u32))
    }
}

impl Reader<'_, '_> {
    fn load(&mut self, address: u64, bytes: u8) -> Outcome<u64> {
        let [low, high] = [address as u32, (address >> 32) as u32].map(|word| Lanes([word; WARP_SIZE]));
        let (job, mut values) =
            (Job { work: Work::Load, bytes, addresses: &Addresses { low, high }, operands: &[] }, Words::default());
        self.context.scratch.lines.clear();
        self.must_replay |= !perform(self.threads, Space::Generic, &job, 1 << self.lane, &mut values, self.context)?;
        Ok(u64::from(values[0].0[self.lane]) | u64::from(values[1].0[self.lane]) << 32)
    }

    fn text(&mut self, address: u64) -> Outcome<CString> {
        if address == 0 {
            return Ok(c"(null)".into());
        }
        let bytes = (0..MAX_TEXT_BYTES as u64).map(|at| self.load(address.wrapping_add(at), 1).map(|byte| byte as u8));
        let bytes: Vec<u8> = bytes.take_while(|byte| !matches!(byte, Ok(0))).collect::<Outcome<_>>()?;
        Ok(CString::new(bytes).unwrap_or_default())
    }

    /// Returns how many arguments it took. They lie at `arguments`, each aligned to its size.
    fn print(&mut self, format: u64, mut arguments: u64, out: &mut Vec<u8>) -> Outcome<u32> {
        let (mut letters, mut taken) = (self.text(format)?.into_bytes().into_iter().peekable(), 0);
        let mut take = |reader: &mut Self, bytes: u8| {
            let address = arguments.checked_next_multiple_of(bytes.into()).unwrap_or(0);
            (arguments, taken) = (address.wrapping_add(bytes.into()), taken + 1);
            reader.load(address, bytes)
        };
        while let Some(letter) = letters.next() {
            if letter != b'%' || letters.next_if_eq(&b'%').is_some() {
                out.push(letter);
                continue;
            }
            let mut field = vec![b'%'];
            for letter in iter::from_fn(|| letters.next_if(|letter| b"#0- +.*123456789".contains(letter))) {
                field.extend(if letter == b'*' { (take(self, 4)? as i32).to_string().into() } else { vec![letter] });
            }
            if field.split(|letter| !letter.is_ascii_digit()).any(|digits| digits.len() > MAX_WIDTH_DIGITS) {
                return problem(
                    FaultKind::Unmodelled,
                    1 << self.lane,
                    format!("prints a field whose width has over {MAX_WIDTH_DIGITS} digits"),
                );
            }
            let size: Vec<u8> = iter::from_fn(|| letters.next_if(|letter| b"hlzjt".contains(letter))).collect();
            let is_long = size.first().is_some_and(|&letter| letter != b'h');
            let (size, value) = match letters.peek() {
                Some(b'd' | b'i' | b'o' | b'u' | b'x' | b'X') if is_long => (&b"ll"[..], Value::Long(take(self, 8)?)),
                Some(b'd' | b'i' | b'o' | b'u' | b'x' | b'X') => (&size[..], Value::Int(take(self, 4)? as c_int)),
                Some(b'c') => (&[][..], Value::Int(take(self, 4)? as c_int)),
                Some(b'p') => (&[][..], Value::Long(take(self, 8)?)),
                Some(b's') => (&[][..], Value::Text(take(self, 8).and_then(|address| self.text(address))?)),
                Some(letter) if b"aAeEfFgG".contains(letter) => {
                    (&[][..], Value::Double(f64::from_bits(take(self, 8)?)))
                }
                _ => {
                    out.extend([field, size].concat());
                    continue;
                }
            };
            field.extend(size.iter().copied().chain(letters.next()));
            out.extend(value.format(&CString::new(field).unwrap_or_default()));
        }
        Ok(taken)
    }
}

enum Value {
    Int(c_int),
    Long(u64),
    Double(f64),
    Text(CString),
}

impl Value {
    /// The host's C library does the formatting, as it does for a card.
    fn format(&self, field: &CString) -> Vec<u8> {
        // SAFETY: `field` is one conversion, without `*`, `$` or `n`, that takes a value of this type.
        let print = |buffer: *mut c_char, size| unsafe {
            match self {
                Self::Int(value) => snprintf(buffer, size, field.as_ptr(), *value),
                Self::Long(value) => snprintf(buffer, size, field.as_ptr(), *value),
                Self::Double(value) => snprintf(buffer, size, field.as_ptr(), *value),
                Self::Text(value) => snprintf(buffer, size, field.as_ptr(), value.as_ptr()),
            }
        };
        let length = usize::try_from(print(ptr::null_mut(), 0)).unwrap_or(0).min(MAX_TEXT_BYTES);
        let mut text = vec![0_u8; length + 1];
        print(text.as_mut_ptr().cast(), text.len());
        text.truncate(length);
        text
    }
}
