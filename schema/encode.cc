#include "common/base/overloaded.h"
#include "common/base/text.h"
#include "schema/codec.h"

namespace shmwarden {
namespace {

// Writes the fields of a request. One that is empty, 0 or false is left out.
class RequestWriter {
 public:
  explicit RequestWriter(JsonWriter& json) : json_(json) {}

  template <typename Op>
  void operator()(const Op& request) {
    json_.Field("op", Op::kName);
    if constexpr (!std::is_empty_v<Op>) Write(request);
  }

 private:
  void Write(const op::Join& join) {
    Text("command", join.command);
    Job(join.job);
    HexNumber("image", join.image);
    HexNumber("run", join.run);
    Unless0("whole_tree", join.whole_tree);
    Unless0("kill_orphans", join.kill_orphans);
    json_.Fields(join.placement);
  }

  void Write(const op::Intend& intend) {
    Object(intend.object, intend.identity);
    Write(intend.terms);
    // Release 0.1 needs to be told that what comes of an intent is its sender's own work.
    json_.Field("made", true);
    Unless0("not_before_ns", Nanoseconds(intend.not_before));
    Text("origin", intend.origin);
  }

  void Write(const op::Register& claim) {
    Object(claim.object, claim.identity);
    json_.Field("role", NameOf(RoleOf(claim)));
    Write(claim.terms);
    Write(claim.terms.ruling);
    Job(claim.run);
    Unless0("made", claim.made);
    Unless0("or_attach", claim.or_attach);
    Unless0("expected", claim.expected);
    Unless0("not_before_ns", Nanoseconds(claim.not_before));
    Text("origin", claim.origin);
  }

  void Write(const op::Attach& attach) {
    Object(attach.object, attach.identity);
    json_.Field("role", NameOf(Role::kAttacher));
    Text("origin", attach.origin);
  }

  void Write(const op::Adopt& adopt) {
    Object(adopt.object, adopt.identity);
    Write(adopt.terms);
    Text("origin", adopt.origin);
  }

  void Write(const op::Detach& detach) {
    Object(detach.object, detach.identity);
    json_.Field("hold_only", true);
  }

  void Write(const op::Transfer& transfer) {
    Object(transfer.object, transfer.identity);
    Text("lifetime", NameOf(transfer.lifetime));
    Unless0("pid", transfer.to);
  }

  void Write(const op::ListResources& list) {
    Write(list.filter);
    Write(list.page);
    Unless0("brief", list.brief);
  }

  void Write(const op::ListHistory& list) {
    Write(list.filter);
    Write(list.page);
    if (list.since != SystemTime()) json_.Time("since", list.since);
  }

  void Write(const op::Unregister& unregister) {
    Object(unregister.object, unregister.identity);
    if (unregister.reclaim_with != 0) json_.Field("reclaim_with", JobText(unregister.reclaim_with));
  }

  void Write(const op::Sweep& sweep) { Unless0("hurry", sweep.hurry); }
  void Write(const op::Forget& forget) { Object(forget.object); }
  void Write(const op::Share& share) { Object(share.object); }
  void Write(const op::ShareAll& share) {
    Unless0("leaving", share.leaving);
    Unless0("succeeded", share.succeeded);
  }
  void Write(const op::CountDown& count_down) { Object(count_down.object); }
  void Write(const op::ListJobs& list) { Write(list.page); }
  void Write(const op::Settle& settle) {
    Object(settle.object);
    Unless0("or_attach", settle.or_attach);
    Unless0("or_take", settle.or_take);
  }
  void Write(const op::Clean& clean) {
    Object(clean.object, clean.identity);
    Unless0("spares_kept", clean.spares_kept);
    if (!clean.for_node) return;
    json_.Field("for_node", true).Field("maker_pid", clean.for_node->pid);
    json_.Field("command", clean.for_node->command).Fields(clean.for_node->placement);
  }
  void Write(const op::Reap& reap) { Job(reap.job); }
  void Write(const op::Stop& stop) { Unless0("if_idle", stop.if_idle); }

  void Write(const Terms& terms) {
    Text("lifetime", NameOf(terms.lifetime));
    Unless0("follows_fork", terms.follows_fork);
    Unless0("ends_at_exec", terms.ends_at_exec);
    Unless0("counted", terms.counted);
    Unless0("seen", terms.seen);
  }

  void Write(const Ruling& ruling) {
    Text("fate", NameOf(ruling.fate));
    Unless0("tensor", ruling.is_tensor);
    Unless0("listed", ruling.is_listed);
    Unless0("excused", ruling.is_excused);
    Unless0("saved", ruling.is_saved);
  }

  void Write(const Filter& filter) {
    Object({filter.kind, filter.name});
    Job(filter.job);
    HexNumber("run", filter.run);
  }

  void Write(const Paging& page) {
    Unless0("after", page.after);
    Unless0("limit", page.limit);
  }

  void Object(const ObjectName& object, const Identity& identity = {}) {
    Text("kind", NameOf(object.kind));
    if (!object.name.empty()) json_.Name(object.name);
    Text("identity", ToText(identity));
  }

  void Text(std::string_view key, std::string_view text) {
    if (!text.empty()) json_.Field(key, text);
  }
  void Unless0(std::string_view key, std::integral auto value) {
    if (value != 0) json_.Field(key, value);
  }
  void HexNumber(std::string_view key, uint64_t number) {
    if (number != 0) json_.Field(key, Hex(number));
  }
  void Job(JobId job) {
    if (job != 0) json_.Field("job", JobText(job));
  }

  JsonWriter& json_;
};

}  // namespace

std::string EncodeRequest(const Request& request) {
  std::string line;
  JsonWriter json(line);
  json.Open('{');
  if (!request.id.empty()) json.Key("id").Raw(request.id);
  RequestWriter write(json);
  std::visit(Overloaded{[&](const op::Transfer& transfer) { write(transfer); },
                        [&](const auto& one_of_several) { std::visit(write, one_of_several); }},
             request.body);
  if (request.for_pid != 0) json.Field("pid", request.for_pid);
  json.Close('}');
  line += '\n';
  return line;
}

JsonWriter BeginReply(std::string& out, std::string_view id) {
  JsonWriter json(out);
  json.Open('{').Key("id").Raw(id).Field("ok", true);
  return json;
}

void EndReply(std::string& out) { out += "}\n"; }

std::string EncodeFailure(std::string_view id, const Error& error) {
  std::string line;
  JsonWriter json(line);
  json.Open('{').Key("id").Raw(id).Field("ok", false).Key("error").Open('{');
  json.Field("code", error.code.name).Field("message", error.message).Close('}');
  EndReply(line);
  return line;
}

bool IsOlderVersion(std::string_view version, std::string_view than) {
  const auto numbers = [](std::string_view text) {
    std::vector<int> parts;
    for (const auto part : Split(text, '.')) parts.push_back(ParseNumber<int>(part).value_or(0));
    return parts;
  };
  return numbers(version) < numbers(than);
}

}  // namespace shmwarden
