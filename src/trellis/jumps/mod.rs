//! Steps after which the counter is drawn afresh, from a law whose arguments depend on it.
//!
//! Such a step joins every level with every other, and each level has its own evidence. So neither is ever laid out whole.
//! A pass asks the model's [`Laws`] for the levels of a moving window, and makes the step's matrix tile by tile.
//!
//! | File | Its job |
//! |---|---|
//! | `laws.rs` | what a pass asks of the model, and what it gives back |
//! | `strip.rs`, `matrix.rs` | the tiles of 32 sources, and which of them are kept |
//! | `smooth.rs` | the strips whose products need no tiles |
//! | `forward.rs`, `backward.rs` | the products that the recurrences call |
//! | `exits.rs`, `place.rs` | the mass that a step takes out of a window, and the choice of that window |
//! | `front.rs` | one step, with the bound on all that was left out |
//! | `sweep.rs` | a whole pass, which goes back for more levels where that bound asks |

mod backward;
mod exits;
mod forward;
mod front;
mod kept;
mod laws;
mod matrix;
mod place;
mod smooth;
mod strip;
mod sweep;

pub(crate) use front::{Front, Stride};
pub(crate) use laws::{Draw, Landings, Laws, Seen};
pub(crate) use matrix::{Jumping, Jumps};
pub(crate) use place::{HIGHEST, MOST_LEVELS};
pub(super) use sweep::sweep;
