-- Replaces LuaJIT's globals by the ones that scripts may use, and returns the function that loads
-- a library. Scripts hold only read-only views of these tables, never the tables themselves.

local native = ...
local globals = _G

local collectgarbage, error, next, pairs, pcall = collectgarbage, error, next, pairs, pcall
local rawget, rawset, select, setfenv = rawget, rawset, select, setfenv
local setmetatable, type, xpcall = setmetatable, type, xpcall
local compile, is_aborting, is_native = native.compile, native.is_aborting, native.is_native
local mark_untidy, refuse_write = native.mark_untidy, native.refuse_write

-- The table behind each view.
local viewed = {}

local function view(contents, shown_metatable)
  local proxy = setmetatable({}, {
    __index = contents,
    __newindex = refuse_write,
    __metatable = shown_metatable or false,
  })
  viewed[proxy] = contents
  return proxy
end

local strict = { __index = native.refuse_read }

local function pick(from, names)
  local picked = {}
  for name in names:gmatch("%S+") do
    picked[name] = from[name]
  end
  return picked
end

local function replace_contents(target, contents)
  for name in next, target do
    target[name] = nil
  end
  for name, value in next, contents do
    target[name] = value
  end
end

local safe = pick(globals, [[
  _VERSION assert error gcinfo getmetatable ipairs rawequal select tonumber tostring type unpack
]])

-- The functions that ignore metatables have to be told about views.

local function next_in_view(proxy, key)
  return next(viewed[proxy], key)
end

function safe.next(t, key)
  return next(viewed[t] or t, key)
end

function safe.pairs(t)
  if viewed[t] then
    return next_in_view, t, nil
  end
  return pairs(t)
end

function safe.rawget(t, key)
  return rawget(viewed[t] or t, key)
end

local function guard(write)
  return function(t, ...)
    if viewed[t] then
      return refuse_write()
    end
    return write(t, ...)
  end
end

safe.rawset = guard(rawset)
safe.setmetatable = guard(setmetatable)

-- As in Redis, `pcall` hands over an error reply as its text.
local function settle(succeeded, ...)
  if not succeeded and type((...)) == "table" and type(rawget(..., "err")) == "string" then
    return false, rawget(..., "err")
  end
  return succeeded, ...
end

function safe.pcall(...)
  return settle(pcall(...))
end

-- A handler runs with the hook off when the hook raised the error, so nothing could stop it.
function safe.xpcall(body, handler, ...)
  return xpcall(body, function(problem)
    if is_aborting() then
      return problem
    end
    return handler(problem)
  end, ...)
end

function safe.collectgarbage(option, ...)
  if option == "stop" or option == "setpause" or option == "setstepmul" then
    mark_untidy()
  end
  return collectgarbage(option, ...)
end

safe.loadstring = compile

local concat = table.concat

function safe.load(read, name)
  if type(read) ~= "function" then
    error("bad argument #1 to 'load' (function expected, got " .. type(read) .. ")", 2)
  end
  local pieces = {}
  for piece in read do
    if piece == "" then
      break
    end
    pieces[#pieces + 1] = piece
  end
  return compile(concat(pieces), name or "=(load)")
end

-- A chain of native coroutines would recurse without running an instruction for the hook to see.
local coroutine = pick(coroutine, "create resume running status wrap yield")
for _, name in ipairs({ "create", "wrap" }) do
  local start = coroutine[name]
  coroutine[name] = function(body)
    if is_native(body) then
      error("bad argument #1 to '" .. name .. "' (Lua function expected)", 2)
    end
    return start(body)
  end
end

local table = pick(table, "concat foreach foreachi getn insert maxn remove sort")
table.insert = native.guard_insert(table.insert, viewed)

function table.setn()
  error("'setn' is obsolete", 2)
end

math.mod, math.random, math.randomseed = math.fmod, native.random, native.randomseed
string.gfind = string.gmatch

for name, library in next, pick(native, "cjson cmsgpack redis server struct") do
  safe[name] = view(library)
end
safe.bit, safe.coroutine, safe.math = view(bit), view(coroutine), view(math)
safe.os, safe.string, safe.table = view({ clock = native.clock }), view(string), view(table)
getmetatable("").__metatable = view({ __index = safe.string })

local globals_metatable = {}
safe._G = view(globals, view(globals_metatable))
globals_metatable.__index = safe._G

-- Compiled code calls this to build a variadic function's `arg`.
local function pack(...)
  return { n = select("#", ...), ... }
end
safe["(pack)"] = pack

local loading = {
  redis = view(setmetatable(native.loading_redis, strict)),
  server = view(setmetatable(native.loading_server, strict)),
  ["(pack)"] = pack,
}
loading._G = view(setmetatable(loading, strict))

replace_contents(globals, safe)
setmetatable(globals, strict)

-- A library sees only `redis` while it loads, and its functions see everything afterwards.
return function(body)
  local environment = setmetatable({}, strict)
  replace_contents(environment, loading)
  setfenv(body, environment)()
  replace_contents(environment, safe)
end
