//! Which coordinates of some points were measured. One that is NaN was not.

/// Some points that were measured in the same coordinates.
pub(super) struct Pattern {
    pub coordinates: Vec<usize>,
    pub points: Vec<usize>,
}

/// The points that have `dimensions` coordinates, by those that were measured.
pub(super) fn patterns(points: &[Vec<f64>], dimensions: usize) -> Vec<Pattern> {
    let is_whole = |point: &Vec<f64>| {
        point.len() == dimensions && !point.iter().fold(false, |any, x| any | x.is_nan())
    };
    if points.iter().all(is_whole) {
        let (coordinates, points) = ((0..dimensions).collect(), (0..points.len()).collect());
        return vec![Pattern { coordinates, points }];
    }
    let mut all = std::collections::BTreeMap::<Vec<usize>, Vec<usize>>::new();
    let mut own = Vec::new();
    for (at, point) in points.iter().enumerate().filter(|(_, own)| own.len() == dimensions) {
        own.clear();
        own.extend(measured(point));
        match all.get_mut(&own) {
            Some(points) => points.push(at),
            None => _ = all.insert(own.clone(), vec![at]),
        }
    }
    all.into_iter().map(|(coordinates, points)| Pattern { coordinates, points }).collect()
}

pub(super) fn measured(point: &[f64]) -> impl Iterator<Item = usize> {
    (0..point.len()).filter(|&at| !point[at].is_nan())
}
