//! The programs of the README and the manual, in a crate whose only dependency is hpoca.

#[doc = include_str!("../../../README.md")]
mod readme {}
#[doc = include_str!("../../../docs/models.md")]
mod models {}
#[doc = include_str!("../../../docs/dynamics.md")]
mod dynamics {}
#[doc = include_str!("../../../docs/parameters.md")]
mod parameters {}
#[doc = include_str!("../../../docs/queues.md")]
mod queues {}
#[doc = include_str!("../../../docs/populations.md")]
mod populations {}
#[doc = include_str!("../../../docs/mathematics.md")]
mod mathematics {}
#[doc = include_str!("../../../docs/numbers.md")]
mod numbers {}
#[doc = include_str!("../../../docs/windows.md")]
mod windows {}
#[doc = include_str!("../../../docs/learning.md")]
mod learning {}
#[doc = include_str!("../../../docs/streams.md")]
mod streams {}
#[doc = include_str!("../../../docs/files.md")]
mod files {}
#[doc = include_str!("../../../docs/architecture.md")]
mod architecture {}
