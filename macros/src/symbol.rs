//! The symbol that a kernel gets in a code object.
//!
//! It is the kernel's name wherever the target's tools allow that. Any other name is escaped, as
//! `wavelock$floor` or `wavelock$gr$f6$$df$e`, which `wavelock-host` undoes.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, Ident, Lit, Token, punctuated::Punctuated};

/// Starts an escaped name.
const ESCAPED: &str = "wavelock$";

/// What one architecture's tools make of names.
pub(crate) struct Architecture {
    /// Its `target_arch`.
    pub(crate) name: &'static str,
    /// The names that mean something else there, in lines of words. `#` starts a line of comment.
    reserved: &'static str,
    /// Whether a name is well formed there.
    accepts: fn(&str) -> bool,
}

pub(crate) const ARCHITECTURES: [Architecture; 2] = [
    Architecture {
        name: "amdgpu",
        reserved: include_str!("reserved/amdgpu.txt"),
        // rustc lists exports in a linker script, without quotes, where each is read as a glob.
        accepts: |name| {
            consists_of(name, r"_$./\~=+*?-!^:[]")
                && !name.is_empty()
                && name.rfind('[') <= name.rfind(']')
        },
    },
    Architecture {
        name: "nvptx64",
        reserved: include_str!("reserved/nvptx64.txt"),
        accepts: |name| {
            consists_of(name, "_$")
                && name.starts_with(|first: char| !first.is_ascii_digit())
                && !matches!(name, "_" | "$")
        },
    },
];

impl Architecture {
    /// An expression for the symbol of the kernel that `name` names.
    pub(crate) fn symbol(&self, name: &Expr) -> TokenStream {
        match evaluate(name) {
            Some(name) if !self.allows(&name) => escape(&name).into_token_stream(),
            _ => name.into_token_stream(),
        }
    }

    /// If only the compiler can work `name` out, a constant that refuses a reserved one.
    pub(crate) fn check(&self, name: &Expr) -> Option<TokenStream> {
        let words = self.reserved().filter(|word| !word.ends_with('*'));
        let words = words.map(|word| Literal::byte_string(word.as_bytes()));
        evaluate(name).is_none().then(|| {
            quote! {
                const _: () = if let #(#words)|* = #name.as_bytes() {
                    ::core::panic!("{}", ::core::concat!(
                        "`", #name, "` is reserved on this GPU; to give a kernel that name, ",
                        "write it with literals, `concat!` and `stringify!` alone"
                    ))
                };
            }
        })
    }

    fn allows(&self, name: &str) -> bool {
        let matches = |word: &str| match word.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == word,
        };
        (self.accepts)(name) && !self.reserved().any(matches)
    }

    fn reserved(&self) -> impl Iterator<Item = &'static str> {
        let lines = self.reserved.lines().filter(|line| !line.starts_with('#'));
        lines.flat_map(str::split_whitespace)
    }
}

fn consists_of(name: &str, punctuation: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn escape(name: &str) -> String {
    let escape = |c: char| match c {
        '0'..='9' | 'A'..='Z' | 'a'..='z' | '_' => c.to_string(),
        _ => format!("${:x}$", u32::from(c)),
    };
    ESCAPED.to_owned() + &name.chars().map(escape).collect::<String>()
}

/// The text of a name that is made of literals, `concat!` and `stringify!`.
fn evaluate(name: &Expr) -> Option<String> {
    match name {
        Expr::Group(group) => evaluate(&group.expr),
        Expr::Lit(literal) => match &literal.lit {
            Lit::Str(text) => Some(text.value()),
            Lit::Char(c) => Some(c.value().to_string()),
            Lit::Int(number) => Some(number.base10_digits().to_owned()),
            _ => None,
        },
        Expr::Macro(call) => match &*call.mac.path.segments.last()?.ident.to_string() {
            "stringify" => Some(call.mac.parse_body::<Ident>().ok()?.to_string()),
            "concat" => {
                let parts = call
                    .mac
                    .parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
                parts.ok()?.iter().map(evaluate).collect()
            }
            _ => None,
        },
        _ => None,
    }
}
