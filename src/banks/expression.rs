//! Index expressions in C's syntax, such as `(lane % 8) * 64 + lane / 8`, evaluated for a warp.

use std::ops::Range;

use logos::Logos;

use crate::files::{InputError, unknown_name};
use crate::isa::WARP_SIZE;

const MAX_DEPTH: u32 = 64;
const NAMES: [&str; 5] = ["lane", "tid", "threadIdx.x", "threadIdx.y", "threadIdx.z"];

/// Each lane's value; `None` after a division by zero, a bad shift or an overflow.
type Values = [Option<i64>; WARP_SIZE];

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
enum Token {
    #[regex(r"[0-9][0-9a-zA-Z_.]*")]
    Number,
    #[regex(r"[a-zA-Z_][0-9a-zA-Z_.]*")]
    Name,
    #[regex(r"<<|>>|<=|>=|==|!=|&&|\|\||[-+*/%&|^<>!~?:()]")]
    Symbol,
}

/// The value of `text` in each lane of the first warp of a block of this shape.
pub fn evaluate(text: &str, block: [u32; 3]) -> Result<[i64; WARP_SIZE], InputError> {
    let mut parser = Parser { text, tokens: Token::lexer(text).spanned().collect(), next: 0, block };
    let values = parser.conditional(0)?;
    if parser.next < parser.tokens.len() {
        return Err(parser.expected("an operator"));
    }
    match values.iter().position(Option::is_none) {
        Some(lane) => {
            Err(parser.blame(0..text.len(), InputError::new(format!("lane {lane} divides by zero or overflows"))))
        }
        None => Ok(values.map(Option::unwrap_or_default)),
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Result<Token, ()>, Range<usize>)>,
    next: usize,
    block: [u32; 3],
}

impl<'a> Parser<'a> {
    fn conditional(&mut self, depth: u32) -> Result<Values, InputError> {
        let condition = self.binary(0, depth)?;
        if self.word() != "?" {
            return Ok(condition);
        }
        self.next += 1;
        let then = self.conditional(depth + 1)?;
        self.require(":")?;
        let otherwise = self.conditional(depth + 1)?;
        Ok(std::array::from_fn(|lane| if condition[lane]? != 0 { then[lane] } else { otherwise[lane] }))
    }

    /// Operands joined by operators that bind at least as tightly as `weakest`.
    fn binary(&mut self, weakest: usize, depth: u32) -> Result<Values, InputError> {
        let mut left = self.operand(depth)?;
        while let Some(strength) = precedence(self.word()).filter(|&strength| strength >= weakest) {
            let operator = self.word();
            self.next += 1;
            let right = self.binary(strength + 1, depth + 1)?;
            left = std::array::from_fn(|lane| apply(operator, left[lane]?, right[lane]));
        }
        Ok(left)
    }

    fn operand(&mut self, depth: u32) -> Result<Values, InputError> {
        let (word, span) = (self.word(), self.span());
        if depth > MAX_DEPTH {
            return Err(self.blame(span, InputError::new(format!("nested deeper than the limit of {MAX_DEPTH}"))));
        }
        let value = match (self.tokens.get(self.next).and_then(|(token, _)| token.ok()), word) {
            (Some(Token::Number), _) => [Some(number(word).ok_or_else(|| self.expected("a whole number"))?); WARP_SIZE],
            (Some(Token::Name), _) => self.variable(word).map_err(|error| self.blame(span, error))?,
            (_, "(") => {
                self.next += 1;
                let inner = self.conditional(depth + 1)?;
                return self.require(")").map(|()| inner);
            }
            (_, "-" | "+" | "~" | "!") => {
                self.next += 1;
                return Ok(self.operand(depth + 1)?.map(|value| match word {
                    "~" => Some(!value?),
                    "!" => apply("==", 0, value),
                    sign => apply(sign, 0, value),
                }));
            }
            _ => return Err(self.expected("a number, `lane` or `(`")),
        };
        self.next += 1;
        Ok(value)
    }

    fn variable(&self, name: &str) -> Result<Values, InputError> {
        let [x, y, _] = self.block.map(i64::from);
        let place = NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        let place = place.ok_or_else(|| unknown_name("name", name, NAMES))?;
        Ok(std::array::from_fn(|lane| {
            let lane = lane as i64;
            Some([lane, lane, lane % x, lane / x % y, lane / x / y][place])
        }))
    }

    fn require(&mut self, symbol: &str) -> Result<(), InputError> {
        if self.word() != symbol {
            return Err(self.expected(&format!("`{symbol}`")));
        }
        self.next += 1;
        Ok(())
    }

    fn span(&self) -> Range<usize> {
        self.tokens.get(self.next).map_or(self.text.len()..self.text.len(), |(_, span)| span.clone())
    }

    fn word(&self) -> &'a str {
        self.text.get(self.span()).unwrap_or_default()
    }

    fn expected(&self, what: &str) -> InputError {
        self.blame(self.span(), InputError::new(format!("expected {what}")))
    }

    fn blame(&self, span: Range<usize>, error: InputError) -> InputError {
        error.at("expression", self.text, span)
    }
}

fn number(word: &str) -> Option<i64> {
    let word = word.to_lowercase();
    let bare = word.trim_end_matches(['u', 'l']);
    match bare.split_at_checked(2) {
        Some(("0x", digits)) => i64::from_str_radix(digits, 16).ok(),
        Some(("0b", digits)) => i64::from_str_radix(digits, 2).ok(),
        Some((lead, _)) if lead.starts_with('0') => i64::from_str_radix(bare, 8).ok(),
        _ => bare.parse().ok(),
    }
}

fn precedence(operator: &str) -> Option<usize> {
    const WEAKEST_FIRST: [&[&str]; 10] = [
        &["||"],
        &["&&"],
        &["|"],
        &["^"],
        &["&"],
        &["==", "!="],
        &["<", "<=", ">", ">="],
        &["<<", ">>"],
        &["+", "-"],
        &["*", "/", "%"],
    ];
    WEAKEST_FIRST.iter().position(|level| level.contains(&operator))
}

fn apply(operator: &str, left: i64, right: Option<i64>) -> Option<i64> {
    match operator {
        "||" => Some((left != 0 || right? != 0).into()),
        "&&" => Some((left != 0 && right? != 0).into()),
        "|" => Some(left | right?),
        "^" => Some(left ^ right?),
        "&" => Some(left & right?),
        "==" => Some((left == right?).into()),
        "!=" => Some((left != right?).into()),
        "<" => Some((left < right?).into()),
        "<=" => Some((left <= right?).into()),
        ">" => Some((left > right?).into()),
        ">=" => Some((left >= right?).into()),
        "<<" => left.checked_mul(2i64.checked_pow(right?.try_into().ok()?)?),
        ">>" => left.checked_shr(right?.try_into().ok()?),
        "+" => left.checked_add(right?),
        "-" => left.checked_sub(right?),
        "*" => left.checked_mul(right?),
        "/" => left.checked_div(right?),
        _ => left.checked_rem(right?),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lane_13(text: &str) -> Result<i64, String> {
        evaluate(text, [4, 2, 4]).map(|values| values[13]).map_err(|error| error.to_string())
    }

    #[test]
    fn operators_bind_as_in_c() {
        for (text, value) in [
            ("(lane % 8) * 64 + lane / 8", 321),
            ("1 << 2 + 1 | 1 ^ 3 & 2", 11),
            ("20 - 4 - 3 == Lane", 1),
            ("-~tid + !0 + 0x10u + 010 + 0b11", 42),
            ("lane ? 26 / lane : 0", 2),
            ("lane > 0 && 26 / lane", 1),
            ("threadIdx.x * 100 + threadIdx.y * 10 + threadIdx.z", 111),
        ] {
            assert_eq!(lane_13(text), Ok(value), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        let deep = "(".repeat(100_000);
        for (text, message) in [
            ("lnae * 2", "lane"),
            ("lane *", "expected a number"),
            ("(lane", "expected `)`"),
            ("lane 2", "expected an operator"),
            ("lane * 1.5", "whole number"),
            ("32 / lane", "lane 0 divides by zero"),
            ("lane << 62", "lane 2 divides by zero or overflows"),
            (&deep, "limit of 64"),
        ] {
            assert!(lane_13(text).unwrap_err().contains(message), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parentheses_change_nothing(text in r"(lane|[0-9]{1,19}|[-+*/%&|^<>!~?:é ]|<<){0,8}") {
            prop_assert_eq!(lane_13(&text).ok(), lane_13(&format!("({text})")).ok());
        }
    }
}
