//! Names in lines of LLVM text.

/// Each name that starts with `sigil`, sigil included, and its offset.
pub fn names(line: &str, sigil: char) -> impl Iterator<Item = (usize, &str)> {
    line.match_indices(sigil).map(|(start, _)| {
        let rest = &line[start + 1..];
        let len = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && !"._$-".contains(c))
            .unwrap_or(rest.len());
        (start, &line[start..=start + len])
    })
}

pub fn locals(line: &str) -> impl Iterator<Item = &str> {
    names(line, '%').map(|(_, name)| name)
}

pub fn replace_locals<'a, 'b>(
    line: &'a str,
    replacement: impl Fn(&'a str) -> Option<&'b str>,
) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (start, name) in names(line, '%') {
        result += &line[done..start];
        result += replacement(name).unwrap_or(name);
        done = start + name.len();
    }
    result + &line[done..]
}
