//! The counter levels that a result needs in each column.

use crate::model::Silent;
use crate::trellis::{Band, Narrowing};

/// Which counter levels a result must tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// None: the band is as narrow as is exact.
    Narrow,
    /// Those of accepted runs.
    Accepted,
    /// Those of all runs.
    All,
    /// None, but runs that cannot be accepted are followed too.
    Survivors,
}

impl Detail {
    /// The same, with no levels folded into one.
    pub fn unfolded(self) -> Self {
        match self {
            Detail::Narrow | Detail::Accepted => Detail::Accepted,
            Detail::All | Detail::Survivors => Detail::All,
        }
    }
}

/// The band of runs that start no higher than `start`.
pub(crate) fn band(process: &Silent, start: usize, length: usize, detail: Detail) -> Band {
    if process.rules.is_packed {
        return Band::flat(length);
    }
    let (rules, structure, cap) = (&process.rules, process.structure(), process.cap(length));
    let (rise, fall) = (structure.rise(), structure.fall());
    let band = Band { length, start, rise, fall, cap, narrowing: Narrowing::None };
    let narrowing = match detail {
        _ if structure.jump.is_some() => Narrowing::None,
        Detail::Narrow | Detail::Accepted if process.highest_end() < cap.min(usize::MAX - 1) => {
            Narrowing::Drop { base: process.highest_end().min(band.reach(length)) }
        }
        Detail::Narrow | Detail::Survivors if cap >= band.reach(length) => {
            // The last step begins one fall above the base, and must begin in the last zone. The start is not folded.
            let for_steps = rules.zones[rules.zone(band.reach(length))].start.saturating_sub(fall);
            let for_start = start.saturating_sub(fall.saturating_mul(length));
            Narrowing::Fold {
                base: rules.alike_from.min(band.reach(length)).max(for_steps).max(for_start),
            }
        }
        _ => Narrowing::None,
    };
    Band { narrowing, ..band }
}
