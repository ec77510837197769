//! One instance of a generic kernel: what each of its parameters stands for.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{
    Error, Expr, GenericArgument, GenericParam, Generics, Ident, Path, PathArguments, PathSegment,
    Result, TypeParam, TypeParamBound, WherePredicate, parse::Parse,
};

struct Binding {
    name: Ident,
    value: GenericArgument,
    /// The trait in which its associated items are looked up.
    bound: Option<Path>,
}

#[derive(Default)]
pub(crate) struct Instance(Vec<Binding>);

impl Instance {
    /// Pairs the arguments in `name<A, B>` with the types and constants among `generics`.
    pub(crate) fn new(generics: &Generics, instance: &PathSegment) -> Result<Self> {
        let params = generics.params.iter().filter_map(|param| match param {
            GenericParam::Lifetime(_) => None,
            GenericParam::Const(param) => Some((param.ident.clone(), None)),
            GenericParam::Type(param) => Some((param.ident.clone(), only_bound(param, generics))),
        });
        let params: Vec<_> = params.collect();
        let values = match &instance.arguments {
            PathArguments::AngleBracketed(list) => list.args.iter().cloned().collect(),
            _ => Vec::new(),
        };
        if params.len() != values.len() {
            let message = format!("the kernel takes {} generic arguments", params.len());
            return Err(Error::new_spanned(instance, message));
        }
        let bind = |((name, bound), value)| Binding { name, value, bound };
        Ok(Self(params.into_iter().zip(values).map(bind).collect()))
    }

    /// The arguments, to follow the generic function's name.
    pub(crate) fn turbofish(&self) -> TokenStream {
        let values = self.0.iter().map(|binding| &binding.value);
        quote!(::<#(#values),*>)
    }

    /// A type or an expression from the signature, as it reads outside the generic function: with
    /// the arguments in place, and with no lifetime but `'static` named.
    pub(crate) fn apply<T: ToTokens + Parse>(&self, syntax: &T) -> Result<T> {
        syn::parse2(self.substitute(syntax.to_token_stream()))
    }

    fn substitute(&self, tokens: TokenStream) -> TokenStream {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |at: usize, wanted: char, spacing: Spacing| match tokens.get(at) {
            Some(TokenTree::Punct(it)) => (it.as_char(), it.spacing()) == (wanted, spacing),
            _ => false,
        };
        let is_path_separator = |at| is(at, ':', Spacing::Joint);
        let substitute = |(at, token): (usize, &TokenTree)| match token {
            TokenTree::Group(group) => {
                let mut new = Group::new(group.delimiter(), self.substitute(group.stream()));
                new.set_span(group.span());
                new.into_token_stream()
            }
            TokenTree::Ident(name) if is(at.wrapping_sub(1), '\'', Spacing::Joint) => {
                let kept = if name == "static" { "static" } else { "_" };
                Ident::new(kept, name.span()).into_token_stream()
            }
            TokenTree::Ident(name) if !is_path_separator(at.wrapping_sub(2)) => {
                match self.0.iter().find(|binding| binding.name == *name) {
                    None => name.to_token_stream(),
                    Some(Binding { value, bound, .. }) if is_path_separator(at + 1) => {
                        let bound = bound.iter().map(|it| self.substitute(quote!(as #it)));
                        quote!(<#value #(#bound)*>)
                    }
                    // Braces of our own, which rustc will not ask the user to remove.
                    Some(Binding {
                        value: GenericArgument::Const(Expr::Block(value)),
                        ..
                    }) => {
                        let statements = &value.block.stmts;
                        quote!({ #(#statements)* })
                    }
                    Some(Binding { value, .. }) => {
                        Group::new(Delimiter::None, value.to_token_stream()).into_token_stream()
                    }
                }
            }
            other => other.to_token_stream(),
        };
        tokens.iter().enumerate().map(substitute).collect()
    }
}

/// The one bound of `param` that may have associated items. If there are several, rustc asks the
/// user to write `<T as Trait>::Item`.
fn only_bound(param: &TypeParam, generics: &Generics) -> Option<Path> {
    const MARKERS: [&str; 6] = ["Clone", "Copy", "DeviceData", "Send", "Sized", "Sync"];

    let predicates = generics.where_clause.iter().flat_map(|it| &it.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(it) if param.ident == it.bounded_ty.to_token_stream().to_string() => {
            Some(&it.bounds)
        }
        _ => None,
    });
    let mut traits = param
        .bounds
        .iter()
        .chain(later.flatten())
        .filter_map(|bound| match bound {
            TypeParamBound::Trait(bound) => {
                let name = &bound.path.segments.last()?.ident;
                MARKERS
                    .iter()
                    .all(|marker| name != marker)
                    .then_some(&bound.path)
            }
            _ => None,
        });
    traits.next().filter(|_| traits.next().is_none()).cloned()
}
