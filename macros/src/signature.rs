//! What each parameter of a kernel becomes, in the entry point and on the host.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    Attribute, Error, Expr, FnArg, Ident, Index, Meta, Pat, PatType, Result, Type, ext::IdentExt,
    parse_quote,
};

use crate::generics::Instance;

/// The most arguments that one parameter can take: `Kinds::MAX` in `wavelock`.
const MAX_ARGUMENTS: usize = 128;

/// The pieces of both expansions, each in the order of the parameters.
#[derive(Default)]
pub(crate) struct Signature {
    pub(crate) entry_params: Vec<TokenStream>,
    /// The entry point's statements that decode its arguments.
    decoding: Vec<TokenStream>,
    /// The types in LDS whose size is fixed.
    lds_values: Vec<TokenStream>,
    lds_headers: Vec<TokenStream>,
    /// The variables that hold slices whose length the host passes.
    lds_at_launch: Vec<TokenStream>,
    /// What the entry point passes to the user's function.
    pub(crate) arguments: Vec<TokenStream>,

    pub(crate) host_params: Vec<TokenStream>,
    pub(crate) encoding: Vec<TokenStream>,
    pub(crate) layouts: Vec<TokenStream>,
    pub(crate) names: Vec<String>,
}

impl Signature {
    /// Takes the `#[lds]` attributes off `inputs`.
    pub(crate) fn new<'a>(
        inputs: impl Iterator<Item = &'a mut FnArg>,
        instance: &Instance,
    ) -> Result<Self> {
        let mut signature = Self::default();
        for input in inputs {
            let FnArg::Typed(input) = input else {
                return Err(Error::new_spanned(input, "a kernel is a free function"));
            };
            let ty = instance.apply(&*input.ty)?;
            let is_lds = |attribute: &mut Attribute| attribute.path().is_ident("lds");
            let lds = input.attrs.extract_if(.., is_lds).last();
            let argument = match lds {
                None => signature.pass(input, &ty, arguments_at_most(&ty)),
                Some(lds) => {
                    let len = length(&lds)?.map(|len| instance.apply(&len)).transpose()?;
                    signature.in_lds(input, &ty, len)?
                }
            };
            signature.arguments.push(argument);
        }
        Ok(signature)
    }

    /// The entry point's statements that make [`arguments`](Self::arguments) usable.
    pub(crate) fn prologue(&self) -> TokenStream {
        let [fixed, lds, headers] = ["fixed", "lds", "headers"].map(private);
        let Self {
            decoding,
            lds_values,
            lds_headers,
            lds_at_launch,
            ..
        } = self;
        let zero_lds = (lds_values.len() + lds_headers.len() > 0).then(|| {
            quote! {
                let #fixed = ::wavelock::launch::FixedLds::<(#(#lds_values,)*), (#(#lds_headers,)*)>::find();
                #(let #lds_at_launch = #lds_at_launch.zero();)*
                let (#lds, #headers) = #fixed.zero();
            }
        });
        quote!(#(#decoding)* #zero_lds)
    }

    /// Has the host pass a `ty` in at most `slots` arguments, and returns its name in the entry point.
    fn pass(&mut self, input: &PatType, ty: &Type, slots: usize) -> TokenStream {
        let launch = quote!(::wavelock::launch);
        let (param, index) = (quote!(<#ty as #launch::Param>), self.names.len());
        let [value, words] = ["value", "words"].map(|it| private(&format!("{it}{index}")));
        let raw = Vec::from_iter((0..slots).map(|slot| private(&format!("raw{index}_{slot}"))));
        self.entry_params.extend(raw.iter().enumerate().map(|(slot, raw)| {
            quote!(#raw: <#launch::Slot<{ #param::KINDS.get(#slot, #slots) }> as #launch::Typed>::Type)
        }));
        self.decoding.push(quote! {
            let #words: [#launch::Word; #slots] = [#(::core::convert::Into::into(#raw)),*];
            let #value = #param::decode(&mut #launch::Arguments::new(&#words));
        });

        let (host, name) = match &*input.pat {
            Pat::Ident(pattern) => (&pattern.ident, pattern.ident.unraw().to_string()),
            _ => (&value, String::new()),
        };
        let call = private("call");
        self.host_params.push(quote!(#host: #param::Host<'call>));
        self.encoding
            .push(quote!(#param::encode(#host, &mut #call);));
        self.layouts.push(quote!(#param::PARAM_LAYOUT));
        self.names.push(name);
        quote!(#value)
    }

    /// Makes room in LDS, and returns the expression for the parameter.
    fn in_lds(&mut self, input: &PatType, ty: &Type, len: Option<Expr>) -> Result<TokenStream> {
        let launch = quote!(::wavelock::launch);
        let [lds, headers] = ["lds", "headers"].map(private);
        let field = Index::from(self.lds_values.len());
        if let Type::Reference(reference) = ungroup(ty) {
            let referent = ungroup(&reference.elem);
            if reference.mutability.is_some() {
                let message = "every thread gets an `#[lds]` parameter, so it cannot be `&mut`: \
                               use a `Tile`, a `SharedSlice`, a lock or atomics";
                return Err(Error::new_spanned(ty, message));
            }
            if !matches!(referent, Type::Slice(_)) {
                if let Some(len) = len {
                    return Err(Error::new_spanned(len, "only a slice has a length"));
                }
                self.lds_values.push(quote!(#referent));
                return Ok(quote!(#launch::lds_value(&#lds.#field)));
            }
        }

        let slice = quote!(<#ty as #launch::LdsSlice>);
        let elements = match len {
            None => {
                let passed = self.pass(
                    input,
                    &parse_quote!(#launch::LaunchLds<'_, #slice::Element>),
                    2,
                );
                self.lds_at_launch.push(passed.clone());
                passed
            }
            Some(len) => {
                let array = quote!(::core::cell::UnsafeCell<[#slice::Element; #len]>);
                self.lds_values.push(array);
                quote!(#launch::lds_elements(&#lds.#field))
            }
        };
        let header = Index::from(self.lds_headers.len());
        self.lds_headers.push(quote!(#slice::Header));
        Ok(quote!(#slice::new(&#headers.#header, #elements)))
    }
}

/// The `N` of `#[lds(len = N)]`.
fn length(lds: &Attribute) -> Result<Option<Expr>> {
    let mut len = None;
    if !matches!(lds.meta, Meta::Path(_)) {
        lds.parse_nested_meta(|meta| {
            if !meta.path.is_ident("len") {
                return Err(meta.error("expected `len = ...`"));
            }
            len = Some(meta.value()?.parse()?);
            Ok(())
        })?;
    }
    Ok(len)
}

/// A bound on the arguments that a `ty` takes. A low one only spares the compiler some work.
fn arguments_at_most(ty: &Type) -> usize {
    let name = match ungroup(ty) {
        Type::Reference(_) => return 2,
        Type::Path(path) => path.path.segments.last().map(|it| it.ident.to_string()),
        _ => None,
    };
    match name.unwrap_or_default().as_str() {
        "bool" | "f32" | "f64" | "usize" | "isize" => 1,
        "u8" | "u16" | "u32" | "u64" | "i8" | "i16" | "i32" | "i64" => 1,
        "StrideMut" | "SharedSlice" | "LockedSlice" => 3,
        _ => MAX_ARGUMENTS,
    }
}

/// Looks through the invisible group that `macro_rules!` puts round a type.
fn ungroup(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungroup(&group.elem),
        _ => ty,
    }
}

/// An identifier of the macro's own. Hygiene keeps it from the user's variables, but not from their
/// functions, constants and statics, so it has a prefix too.
pub(crate) fn private(name: &str) -> Ident {
    format_ident!("__wavelock_{name}", span = Span::mixed_site())
}
