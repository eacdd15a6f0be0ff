//! Where LuaJIT has to change so that scripts written for Redis's Lua 5.1 behave the same.

pub struct Edit {
    /// Text that occurs exactly once in the file.
    pub find: &'static str,
    /// What takes its place. An `@` stands for the text that was found.
    pub replace: &'static str,
}

pub const FILES: &[(&str, &[Edit])] = &[
    (
        "lj_parse.c",
        &[GLOBAL_STORES, TAIL_CALLS, CONSTRUCTOR_SIZE, IMPLICIT_ARG],
    ),
    ("lj_lex.c", &[LATER_ESCAPES, UNKNOWN_ESCAPES]),
    ("lj_str.c", &[STABLE_STRING_HASH]),
    ("lj_strscan.c", &[BINARY_NUMERALS]),
    ("lib_bit.c", &[HEX_WIDTH]),
    ("lj_tab.c", &[REHASH_ORDER, RESULT_LIST_SIZE]),
    ("lib_math.c", &[LOG_BASE]),
    ("lib_string.c", &[REPEAT_SEPARATOR, PRINTABLE_CLASS]),
    ("lj_strfmt.c", &[QUOTED_CONTROLS]),
];

/// `name = value` compiles as `_G[name] = value`. `_G` is a read-only view, so the globals
/// themselves can be an ordinary table, which is the fastest kind to read.
const GLOBAL_STORES: Edit = Edit {
    find: "ins = BCINS_AD(BC_GSET, ra, const_str(fs, var));",
    replace: r#"
    BCReg view = fs->freereg;
    GCstr *name = lj_parse_keepstr(fs->ls, "_G", 2);
    bcreg_reserve(fs, 2);
    bcemit_AD(fs, BC_GGET, view, const_gc(fs, obj2gco(name), LJ_TSTR));
    bcemit_AD(fs, BC_KSTR, view + 1, const_str(fs, var));
    fs->freereg = view;
    ins = BCINS_ABC(BC_TSETV, ra, view, view + 1);"#,
};

/// A tail call forgets its line, which Lua 5.1 remembers when the callee is written in C, as in
/// `return redis.call(...)`. So only a function that returns through a local or an upvalue, which
/// is how scripts loop by recursion, makes a tail call.
const TAIL_CALLS: Edit = Edit {
    find: "if (bc_op(*ip) == BC_VARG) goto notailcall;",
    replace: r"@
    {
      BCInsLine *load = (BCInsLine *)ip - 1;
      while (load > fs->bcbase && bc_a(load->ins) != bc_a(*ip)) load--;
      if (!fs->prev || (bc_op(load->ins) != BC_MOV && bc_op(load->ins) != BC_UGET))
        goto notailcall;
    }",
};

/// A constructor's array is exactly as long as its list, so `#{1, nil, 3}` is 3.
const CONSTRUCTOR_SIZE: Edit = Edit {
    find: "if (needarr && t->asize < narr)\n      lj_tab_reasize(fs->L, t, narr-1);",
    replace: "if (needarr && t->asize != narr) lj_tab_reasize(fs->L, t, narr);",
};

/// So is one that ends in a call or in `...`. The size asked for then includes slot 0, as above.
const RESULT_LIST_SIZE: Edit = Edit {
    find: "lj_tab_resize(L, t, nasize+1, t->hmask",
    replace: "lj_tab_resize(L, t, nasize, t->hmask",
};

/// In chunks loaded with an `a` in their mode, variadic functions start with `local arg = {...}`.
const IMPLICIT_ARG: Edit = Edit {
    find: "proto_begin(&fs, line, parse_params(ls, needself, '(', ')'));",
    replace: r#"@
  if ((fs.flags & PROTO_VARARG) && ls->mode && strchr(ls->mode, 'a')) {
    BCReg base = fs.freereg;
    GCstr *pack = lj_parse_keepstr(ls, "(pack)", 6);
    var_new_lit(ls, 0, "arg");
    bcreg_reserve(&fs, 2 + LJ_FR2);
    bcemit_AD(&fs, BC_GGET, base, const_gc(&fs, obj2gco(pack), LJ_TSTR));
    bcemit_ABC(&fs, BC_VARG, base + 1 + LJ_FR2, 0, fs.numparams);
    bcemit_ABC(&fs, BC_CALLM, base, 2, 0);
    fs.freereg = base + 1;
    var_add(ls, 1);
  }"#,
};

/// `\x`, `\u` and `\z` came after Lua 5.1, where they are the letters themselves.
const LATER_ESCAPES: Edit = Edit {
    find: "switch (c) {\n      case 'a':",
    replace: "switch (c == 'x' || c == 'u' || c == 'z' ? '\\\\' : c) {\n      case 'a':",
};

/// A backslash before any other character is dropped, as in `"\."`.
const UNKNOWN_ESCAPES: Edit = Edit {
    find: "if (!lj_char_isdigit(c))\n\t  goto err_xesc;",
    replace: "if (!lj_char_isdigit(c)) break;",
};

/// A string's place in a table follows from its bytes alone, so `pairs` and `cjson.encode` give
/// one order on every thread and after every restart. Short strings hash as in Lua 5.1.
const STABLE_STRING_HASH: Edit = Edit {
    find: "#ifndef STRID_RESEED_INTERVAL\n  s->sid = g->str.id++;",
    replace: r"#if 1
  {
    uint32_t id = len;
    MSize left = len;
    for (; left > 24; left -= 8) {
      uint64_t word;
      memcpy(&word, str + left - 8, 8);
      word = (word ^ id) * 0x9e3779b97f4a7c15ull;
      id = (uint32_t)(word >> 32) ^ (uint32_t)word;
    }
    while (left > 0) id ^= (id << 5) + (id >> 2) + (uint8_t)str[--left];
    s->sid = id;
  }",
};

/// A growing table moves its keys last to first, which settles collisions as Lua 5.1 does.
const REHASH_ORDER: Edit = Edit {
    find: "Node *n = &oldnode[i];",
    replace: "Node *n = &oldnode[oldhmask - i];",
};

/// `tonumber("0b1")` is nil, so a hexadecimal id is never mistaken for a number.
const BINARY_NUMERALS: Edit = Edit {
    find: "else if (casecmp(p[1], 'b'))",
    replace: "else if (0)",
};

/// `bit.tohex` gives at most eight digits.
const HEX_WIDTH: Edit = Edit {
    find: "if ((uint32_t)n > 254) n = 254;",
    replace: "if ((uint32_t)n > 8) n = 8;",
};

/// `math.log` ignores a second argument. Scores that were computed with one must not change.
const LOG_BASE: Edit = Edit {
    find: "if (L->base+1 < L->top) {\n    double y = lj_lib_checknum(L, 2);",
    replace: "L->top = L->base+1;\n  @",
};

/// `string.rep` ignores a third argument.
const REPEAT_SEPARATOR: Edit = Edit {
    find: "GCstr *sep = lj_lib_optstr(L, 3);",
    replace: "GCstr *sep = NULL;",
};

/// In a pattern, `%g` is the letter.
const PRINTABLE_CLASS: Edit = Edit {
    find: "LJ_CHAR_GRAPH",
    replace: "0",
};

/// `%q` writes `\r` and `\000`, and leaves other control characters as they are.
const QUOTED_CONTROLS: Edit = Edit {
    find: "} else if (lj_char_iscntrl(c)) {",
    replace: r"} else if (c == '\r') {
      *w++ = '\\'; c = 'r';
    } else if (c == 0) {
      *w++ = '\\'; *w++ = '0'; *w++ = '0'; c = '0';
    } else if (0) {",
};
