// The input is one line from a client.
#include "common/base/text.h"
#include "schema/codec.h"
#include "tests/fuzz/require.h"

using namespace shmwarden;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Request request;
  const Status status = DecodeRequest({reinterpret_cast<const char*>(data), size}, request);
  if (!status.ok()) {
    const std::string line =
        EncodeFailure(request.id.empty() ? "null" : request.id, status.error());
    Require(IsUtf8(line) && line.find('\n') == line.size() - 1, "a refusal is one line of UTF-8");
    const Result<Reply> reply = DecodeReply(line);
    Require(!reply.ok() && reply.error().code == status.error().code, "a refusal keeps its code");
    return 0;
  }
  const auto* change = std::get_if<Change>(&request.body);
  if (change != nullptr && ObjectOf(*change) != nullptr) RequireNormalName(*ObjectOf(*change));

  Request again;
  Require(DecodeRequest(EncodeRequest(request), again).ok(), "what is accepted can be sent again");
  // A time is a fraction on the wire, and a large one is rounded.
  const auto* query = std::get_if<Query>(&request.body);
  if (query != nullptr && std::holds_alternative<op::ListHistory>(*query)) return 0;
  Require(again.body == request.body, "a request is the same when sent again");
  return 0;
}
