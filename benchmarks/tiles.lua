-- For wrk: ask for the paths in a file, one after another and round again.
local requests, last = {}, 0

function init(args)
  for path in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("GET", path, { ["Accept-Encoding"] = "gzip" })
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end
