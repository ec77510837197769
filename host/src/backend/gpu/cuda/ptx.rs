//! Whether the driver can work out how much stack some PTX needs. It has no call that says so.

use std::collections::{HashMap, HashSet};

/// Whether `code` may recurse, call through a pointer or allocate on its stack. A cubin always may.
pub(super) fn may_need_dynamic_stack(code: &[u8]) -> bool {
    let Some(mut unbounded) = str::from_utf8(code).ok().and_then(call_graph) else {
        return true;
    };
    // A function's stack is bounded once those of all its callees are. A register never is.
    let mut bounded = HashSet::new();
    loop {
        let found = unbounded.extract_if(|_, callees| callees.is_subset(&bounded));
        let found: Vec<_> = found.map(|(function, _)| function).collect();
        if found.is_empty() {
            return !unbounded.is_empty();
        }
        bounded.extend(found);
    }
}

/// What each function calls, or `None` if that is not all there is to know.
fn call_graph(text: &str) -> Option<HashMap<&str, HashSet<&str>>> {
    let lines = text.lines().flat_map(|line| line.split("//").next());
    let words = lines.flat_map(|line| line.split([' ', '\t', ',', ';', '{', '}']));
    // Each keeps the parenthesis that ends it.
    let mut words = words.flat_map(|word| word.split_inclusive(['(', ')']));
    let (mut graph, mut function) = (HashMap::<_, HashSet<_>>::new(), None);
    while let Some(word) = words.next() {
        match word.trim_end_matches('(') {
            ".func" | ".entry" => {
                let name = name_after(word, &mut words)?;
                graph.entry(*function.insert(name)).or_default();
            }
            "call" | "call.uni" => {
                graph
                    .get_mut(function?)?
                    .insert(name_after(word, &mut words)?);
            }
            ".alias" | "alloca.u32" | "alloca.u64" => return None,
            _ => {}
        }
    }
    Some(graph)
}

/// The function that a declaration or a call names, which follows any result in parentheses.
fn name_after<'a>(keyword: &str, words: &mut impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut depth = i32::from(keyword.ends_with('('));
    words.find_map(|word| {
        let name = word.trim_end_matches('(');
        let is_name = depth == 0 && !name.is_empty() && !name.starts_with('.');
        depth += i32::from(word.ends_with('(')) - i32::from(word.ends_with(')'));
        is_name.then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A kernel that calls `outer`, which calls `inner`, whose body is given.
    fn needs_stack(body: &str) -> bool {
        let text = format!(
            ".extern .func (.param .b32 r) vprintf(.param .b64 a);
             .func  (.param .b32 r) inner\n(\n.param .b32 a\n)\n;
             .func outer() {{ call.uni (retval0),\n inner,\n (param0); }}
             .visible .func(.param .b32 r) inner(.param .b32 a) {{ {body}\n }}
             .visible .entry kernel() {{ call.uni outer, (); }}"
        );
        may_need_dynamic_stack(text.as_bytes())
    }

    #[test]
    fn plain_calls_need_no_dynamic_stack() {
        for body in ["ret;", "call.uni (r), vprintf, (a);", "// call outer;"] {
            assert!(!needs_stack(body), "{body}");
        }
    }

    #[test]
    fn recursion_pointers_and_cubins_do() {
        for body in [
            "call.uni (retval0), inner, (param0);",
            "@%p1 call outer;",
            "call (retval0), %rd4, (param0), prototype_1;",
            "alloca.u64 %rd1, %rd2, 8;",
        ] {
            assert!(needs_stack(body), "{body}");
        }
        assert!(may_need_dynamic_stack(b"\x7fELF\x02\xbe"));
    }
}
