#include "keys/statement_answer.hpp"

extern "C" {
#include "lib/ilist.h"
#include "tcop/pquery.h"
}

namespace idem::keys {
namespace {

// A statement is known by the command id of its snapshot, and by its portal, since cursors that
// were opened one after the other share a command id.
struct CallSite {
  dlist_node node;
  MemoryContextCallback on_free;
  Digest question;
  CommandId statement;
  Portal portal;
  SubTransactionId answered_in;
  bool *answer;
};

dlist_head call_sites = DLIST_STATIC_INIT(call_sites);

template <typename Visit>
void each_call_site(Visit visit) {
  for (dlist_node *node = call_sites.head.next; node != &call_sites.head; node = node->next) {
    visit(*reinterpret_cast<CallSite *>(node));
  }
}

// Command ids start again in the next transaction, which a procedure's expressions can outlive.
void forget_answers(XactEvent /*event*/, void * /*argument*/) {
  each_call_site([](CallSite &site) { site.statement = InvalidCommandId; });
}

// A cursor outlives a rollback to a savepoint, which unspends its keys.
void forget_undone_answers(SubXactEvent event, SubTransactionId ended, SubTransactionId /*parent*/,
                           void * /*argument*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB) {
    return;
  }
  each_call_site([&](CallSite &site) {
    if (site.answered_in >= ended) {
      site.statement = InvalidCommandId;
    }
  });
}

CallSite &call_site_of(FmgrInfo &function) {
  static bool registered = false;
  if (!registered) {
    RegisterXactCallback(forget_answers, nullptr);
    RegisterSubXactCallback(forget_undone_answers, nullptr);
    registered = true;
  }
  if (function.fn_extra == nullptr) {
    auto *site =
        static_cast<CallSite *>(MemoryContextAllocZero(function.fn_mcxt, sizeof(CallSite)));
    site->on_free.func = [](void *node) { dlist_delete(static_cast<dlist_node *>(node)); };
    site->on_free.arg = &site->node;
    MemoryContextRegisterResetCallback(function.fn_mcxt, &site->on_free);
    dlist_push_head(&call_sites, &site->node);
    function.fn_extra = site;
  }
  return *static_cast<CallSite *>(function.fn_extra);
}

const bool *find_answer(const Digest &question, const void *except_site) {
  const CommandId statement = GetActiveSnapshot()->curcid;
  const bool *answer = nullptr;
  each_call_site([&](const CallSite &site) {
    if (site.statement == statement && site.portal == ActivePortal && site.question == question &&
        &site != except_site) {
      answer = site.answer;
    }
  });
  return answer;
}

// Makes the question one that only instances of this expression ask.
Digest asked_by(const FmgrInfo &function, Digest question) {
  const auto expression = reinterpret_cast<uintptr_t>(function.fn_expr);
  memcpy(question.bytes.data(), &expression, sizeof expression);
  return question;
}

}  // namespace

const bool *statement_answer(const Digest &question) {
  return find_answer(question, nullptr);
}

void set_statement_answer(FunctionCallInfo fcinfo, const Digest &question,
                          std::span<const bool> answer) {
  CallSite &site = call_site_of(*fcinfo->flinfo);
  auto *copy = static_cast<bool *>(MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, answer.size()));
  std::copy(answer.begin(), answer.end(), copy);
  if (site.answer != nullptr) {
    pfree(site.answer);
  }
  site.answer = copy;
  site.question = question;
  site.statement = GetActiveSnapshot()->curcid;
  site.portal = ActivePortal;
  site.answered_in = GetCurrentSubTransactionId();
  // Gives the next statement another command id, even if this one writes nothing.
  GetCurrentCommandId(true);
  CommandCounterIncrement();
}

bool rechecks_a_win(FunctionCallInfo fcinfo, const Digest &question) {
  const bool *won = find_answer(asked_by(*fcinfo->flinfo, question), fcinfo->flinfo->fn_extra);
  return won != nullptr && *won;
}

void note_call(FunctionCallInfo fcinfo, const Digest &question, bool won) {
  set_statement_answer(fcinfo, asked_by(*fcinfo->flinfo, question), {&won, 1});
}

}  // namespace idem::keys
