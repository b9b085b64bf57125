//! The operations of a formula: each one's value, its derivatives, and its range on an interval.

/// The least and the most that a number can be.
pub(crate) type Span = [f64; 2];

pub(super) const ANYTHING: Span = [f64::NEG_INFINITY, f64::INFINITY];

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(super) enum Unary {
    Negate,
    Exp,
    Ln,
    Logistic,
    Sin,
    Cos,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Max,
    Min,
    /// `ln(exp(a) + exp(b))`.
    LnSumExp,
}

/// A product that is 0 if either factor is, even if the other is infinite.
#[inline]
pub(super) fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

#[inline]
fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// The span of some values, or anything if one is NaN.
pub(super) fn hull<const N: usize>(values: [f64; N]) -> Span {
    if values.iter().any(|value| value.is_nan()) {
        return ANYTHING;
    }
    [values.into_iter().fold(f64::INFINITY, f64::min), values.into_iter().fold(f64::MIN, f64::max)]
}

impl Unary {
    #[inline]
    pub fn value(self, x: f64) -> f64 {
        match self {
            Unary::Negate => -x,
            Unary::Exp => x.exp(),
            Unary::Ln => x.ln(),
            Unary::Logistic => logistic(x),
            Unary::Sin => x.sin(),
            Unary::Cos => x.cos(),
        }
    }

    /// The derivative at `x`, where the value is `y`.
    #[inline]
    pub fn slope(self, x: f64, y: f64) -> f64 {
        match self {
            Unary::Negate => -1.0,
            Unary::Exp => y,
            Unary::Ln => x.recip(),
            Unary::Logistic => y * if y < 0.99 { 1.0 - y } else { logistic(-x) },
            Unary::Sin => x.cos(),
            Unary::Cos => -x.sin(),
        }
    }

    pub fn span(self, x: Span) -> Span {
        match self {
            Unary::Sin | Unary::Cos if x[0] < x[1] => [-1.0, 1.0],
            _ => hull(x.map(|end| self.value(end))),
        }
    }
}

impl Binary {
    #[inline]
    pub fn value(self, a: f64, b: f64) -> f64 {
        match self {
            Binary::Add => a + b,
            Binary::Subtract => a - b,
            Binary::Multiply => a * b,
            Binary::Divide => a / b,
            Binary::Power => a.powf(b),
            // `f64::max` would hide a NaN.
            Binary::Max | Binary::Min if a.is_nan() || b.is_nan() => f64::NAN,
            Binary::Max => a.max(b),
            Binary::Min => a.min(b),
            Binary::LnSumExp => a.max(b) + (-(a - b).abs()).exp().ln_1p(),
        }
    }

    /// The derivatives in `a` and in `b`.
    #[inline]
    pub fn slopes(self, a: f64, b: f64) -> [f64; 2] {
        match self {
            Binary::Add => [1.0, 1.0],
            Binary::Subtract => [1.0, -1.0],
            Binary::Multiply => [b, a],
            Binary::Divide => [b.recip(), -a / b / b],
            Binary::Power => [times(b, a.powf(b - 1.0)), times(a.powf(b), a.ln())],
            Binary::Max => [a >= b, a < b].map(f64::from),
            Binary::Min => [a <= b, a > b].map(f64::from),
            Binary::LnSumExp => [logistic(a - b), logistic(b - a)],
        }
    }

    /// Wherever an operation is monotone in each operand, its extremes are at the corners.
    pub fn span(self, a: Span, b: Span) -> Span {
        let corners = |value: &dyn Fn(f64, f64) -> f64| {
            hull([value(a[0], b[0]), value(a[0], b[1]), value(a[1], b[0]), value(a[1], b[1])])
        };
        match self {
            Binary::Multiply => corners(&times),
            Binary::Divide if b[0] <= 0.0 && b[1] >= 0.0 => ANYTHING,
            Binary::Divide => Binary::Multiply.span(a, hull(b.map(f64::recip))),
            Binary::Power if a[0] < 0.0 && (a[0] < a[1] || b[0] < b[1]) => ANYTHING,
            _ => corners(&|a, b| self.value(a, b)),
        }
    }
}
