// SPDX-License-Identifier: MIT OR Apache-2.0
//! Wildcards in the names that users give.

/// A pattern that fits whole names.
///
/// ```
/// use kprof::util::Pattern;
///
/// assert!(Pattern::new("vfs_*").matches("vfs_read"));
/// assert!(Pattern::new("cat[2?]").matches("cat[20]"));
/// ```
#[derive(Clone, Debug)]
pub struct Pattern(Option<glob::Pattern>);

impl Pattern {
    /// `*` stands for any text and `?` for one character. Brackets are part of the name.
    pub fn new(pattern: &str) -> Self {
        Self::with_classes(&pattern.replace('[', "[[]"))
    }

    /// As ftrace has them, with classes such as `[a-f]`. One that is not closed fits nothing.
    pub fn with_classes(pattern: &str) -> Self {
        // To the glob crate, `**` is about folders.
        let mut characters = Vec::from_iter(pattern.chars());
        characters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        Self(glob::Pattern::new(&String::from_iter(characters)).ok())
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.as_ref().is_some_and(|pattern| pattern.matches(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_whole_names() {
        for pattern in ["vfs_read", "vfs_*", "*read", "*s_r**", "vfs_rea?", "*"] {
            assert!(Pattern::new(pattern).matches("vfs_read"), "{pattern}");
        }
        for pattern in ["vfs", "read", "vfs_read?", "*write", "", "[v]fs_read"] {
            assert!(!Pattern::new(pattern).matches("vfs_read"), "{pattern}");
        }
        assert!(Pattern::new("kworker*[7]").matches("kworker/0:1[7]"));
    }
}
