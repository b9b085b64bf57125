//! Steps after which the counter is drawn afresh, from a law whose arguments depend on it.
//!
//! Such a step joins every level with every other, and each level has its own evidence. So neither is ever laid out whole.
//! A pass asks the model's [`Laws`] for the levels of a moving window, and makes the step's matrix tile by tile.
//!
//! | File | Its job |
//! |---|---|
//! | `laws.rs` | what a pass asks of the model, and what it gives back |
//! | `matrix.rs` | a step's sources in parts, which are strips of tiles (`strip.rs`, `kept.rs`) or need none (`smooth.rs`) |
//! | `forward.rs`, `backward.rs` | the products that the recurrences call |
//! | `front.rs`, `returns.rs` | a column with the bound on all that was left out, and that bound's proof |
//! | `exits.rs`, `place.rs`, `stride.rs` | the mass that a step takes out of a window, the choice of that window, and the step |
//! | `sweep.rs`, `setback.rs` | a whole pass, which goes back for more levels where the bound asks |

mod backward;
mod bisect;
mod exits;
mod forward;
mod front;
mod kept;
mod laws;
mod matrix;
mod place;
mod returns;
mod setback;
mod smooth;
mod stride;
mod strip;
mod sweep;

pub(crate) use front::Front;
pub(crate) use laws::{Draw, Landings, Laws, Seen, Visits};
pub(crate) use matrix::{Jumping, Jumps};
pub(crate) use place::{HIGHEST, MOST_LEVELS};
pub(crate) use stride::Stride;
pub(super) use sweep::sweep;
