//! Numbers as functions of named parameters, of a step's inputs, and of the state and the counter.
//!
//! A [`Formula`] is data, so the library can differentiate it, bound it and save it.

mod arithmetic;
mod domain;
mod evaluate;
mod expression;
mod field;
mod named;
mod operation;
mod slopes;

pub(crate) use domain::Domain;
pub(crate) use evaluate::{Place, Points, Valued};
pub use expression::Formula;
pub(crate) use field::Shape;
pub(crate) use named::Named;
pub(crate) use operation::Span;
pub(crate) use slopes::{Pull, Slopes};
