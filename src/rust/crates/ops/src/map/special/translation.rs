//! Turns the functions of this folder into OpenCL C over the type `real`.

/// Each file calls only what is in it or in an earlier one.
const FILES: [&str; 6] = [
    include_str!("elementary.rs"),
    include_str!("gamma.rs"),
    include_str!("incomplete.rs"),
    include_str!("distributions.rs"),
    include_str!("normal.rs"),
    include_str!("bessel.rs"),
];

/// The name of each function, and its text from there on.
fn functions() -> Vec<(&'static str, &'static str)> {
    let texts = FILES.iter().flat_map(|file| file.split("\npub fn ").skip(1));
    let function = |text: &'static str| {
        let end = text.find("\n}").expect("a function ends");
        (&text[..text.find('(').expect("it has parameters")], &text[..end + 2])
    };
    texts.map(function).collect()
}

/// Names, numbers and single other characters, without comments.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//"));
    lines.flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
            let goes_on = |&(at, c): &(usize, char)| {
                let is_in_number = c == '.' || (c == '-' && rest[..at].ends_with('e'));
                c.is_ascii_alphanumeric() || c == '_' || (is_number && is_in_number)
            };
            let length = rest.char_indices().take_while(goes_on).count().max(1);
            let token;
            (token, rest) = rest.split_at_checked(length)?;
            Some(token)
        })
    })
}

/// Gives the functions that `text` calls a `suffix`, so that each type can have its own.
pub fn with_suffix(text: &str, suffix: &str) -> String {
    let functions = functions();
    let is_function = |token| functions.iter().any(|&(name, _)| name == token);
    tokens(text).flat_map(|token| [token, if is_function(token) { suffix } else { "" }]).collect()
}

fn translate(name: &str, text: &str) -> String {
    let (head, body) = text[name.len() + 1..].split_once(") -> Real").expect("it gives a Real");
    let declare = |(name, of): (&str, &str)| format!("{} {}", of.to_lowercase(), name.trim());
    let parameters = head.split(',').filter_map(|parameter| parameter.split_once(": "));
    let mut source = format!("real {name}({})", Vec::from_iter(parameters.map(declare)).join(", "));
    let (mut is_condition, mut is_declaration) = (false, false);
    for token in tokens(body) {
        match token {
            "let" => is_declaration = true,
            "mut" | " " if is_declaration => {}
            _ if is_declaration => {
                source += if token.starts_with("is_") { "bool " } else { "real " };
                source += token;
                is_declaration = false;
            }
            "if" | "while" => {
                source += &format!("{token} (");
                is_condition = true;
            }
            "{" if is_condition => {
                source += ") {";
                is_condition = false;
            }
            ")" => {
                // rustfmt ends a list of several lines with a comma, which C does not allow.
                source.truncate(source.trim_end().trim_end_matches(',').len());
                source += token;
            }
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => {
                source += &format!("C({})", token.replace('_', ""));
            }
            _ => source += token,
        }
    }
    source + "\n"
}

/// The functions that `text` needs, each with a number that puts it after those that it calls.
pub fn needed_by(text: &str, suffix: &str) -> Vec<(usize, String)> {
    let (mut names, mut needed) = (Vec::from_iter(tokens(text)), Vec::new());
    for (number, (name, text)) in functions().into_iter().enumerate().rev() {
        if names.contains(&name) {
            names.extend(tokens(text));
            needed.push((number, with_suffix(&translate(name, text), suffix)));
        }
    }
    needed
}
