// SPDX-License-Identifier: MIT OR Apache-2.0
//! Finds the one function that the user means.

use super::Error;
use crate::profile::{FunctionId, Profile};
use crate::report::Options;
use crate::text;

/// Takes `SYMBOL` or `IMAGE:SYMBOL` as a report prints it, mangled, or with wildcards. Failing
/// that, the end of a Rust path will do, or a name without the compiler's `.isra.0`.
pub fn choose(profile: &Profile, wanted: &str) -> Result<FunctionId, Error> {
    let ids = (0..profile.functions().len() as u32).map(FunctionId);
    let ids = ids.filter(|&id| profile.function(id).symbol().is_some());
    let label = |id| {
        let function = profile.function(id);
        format!("{}:{}", profile.image_label(function.image), function.name)
    };
    let (images, symbol) = match wanted.split_once(':') {
        Some((image, symbol)) if !symbol.starts_with(':') => (vec![image.into()], symbol),
        _ => (Vec::new(), wanted),
    };
    let matching = |images: &[String], symbols: Vec<String>| {
        let options = Options {
            images: images.into(),
            symbols,
            ..Options::default()
        };
        Vec::from_iter((ids.clone()).filter(|&id| options.keeps(profile, profile.function(id))))
    };
    let tries = [
        Vec::from_iter(ids.clone().filter(|&id| label(id) == wanted)),
        matching(&[], vec![wanted.into()]),
        matching(&images, vec![symbol.into()]),
        matching(&images, vec![format!("*::{symbol}"), format!("{symbol}.*")]),
    ];
    match tries.iter().find(|found| !found.is_empty()) {
        Some(found) if found.len() == 1 => Ok(found[0]),
        Some(found) => {
            let candidates = text::some_of(found.iter().copied().map(label), 20);
            Err(Error::Ambiguous(wanted.into(), candidates))
        }
        None => {
            let names = ids.map(|id| profile.function(id).name.as_str());
            let hint = match &text::nearest(symbol, names)[..] {
                [] => "it keeps only those that were sampled, which `kprof report` lists".into(),
                nearest => format!("the nearest that were sampled: {}", nearest.join(", ")),
            };
            Err(Error::Unknown(wanted.into(), hint))
        }
    }
}
