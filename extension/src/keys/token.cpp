// One-time tokens. A token is stored under a hash of itself and its subject, so the table holds
// nothing that could be spent. Spending inserts a use, named after the token or its intent.
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "base/random.hpp"
#include "keys/slot.hpp"
#include "keys/statement_answer.hpp"

extern "C" {
#include "access/detoast.h"
}

namespace idem::keys {
namespace {

constexpr Duration kIntentMemory = 7 * kDay;
constexpr size_t kTokenLength = 2 * sizeof(Digest);

using Subject = std::optional<std::string_view>;

std::string_view hex_of(const Digest &digest) {
  auto *hex = static_cast<char *>(palloc(kTokenLength));
  hex_encode(reinterpret_cast<const char *>(digest.bytes.data()), digest.bytes.size(), hex);
  return {hex, kTokenLength};
}

// The letters are part of stored digests.
enum class Named : char { token = 'T', intent = 'I' };

// A subject is never empty, so the empty one stands for none.
Digest token_digest(Named kind, std::string_view scope, Subject subject, std::string_view name) {
  return Hasher{}
      .add_byte(static_cast<char>(kind))
      .add_text(scope)
      .add_text(subject.value_or(""))
      .add_text(name)
      .finish();
}

RecordKey token_record_key(std::string_view scope, Subject subject, std::string_view token) {
  return record_key(Space::token, scope, hex_of(token_digest(Named::token, scope, subject, token)));
}

// The token in the arguments (scope, token, subject), unless it is unknown. Its record's `request`
// is the digest of its intent.
std::optional<Slot> presented_token(const Arguments &arguments) {
  require(Level::app);
  const std::string_view scope = arguments.identifier(0, "scope");
  const Datum token = arguments.required(1, "token");
  const Subject subject = arguments.optional_identifier(2, "subject");
  if (toast_raw_datum_size(token) != VARHDRSZ + kTokenLength) {
    return std::nullopt;
  }
  const Slot slot = peek(token_record_key(scope, subject, bytes_of(token)));
  return slot.stored ? std::optional{slot} : std::nullopt;
}

// The name of the single use that a token shares with its siblings.
std::string_view use_name(const Slot &token) {
  return token.stored->request ? hex_of(*token.stored->request) : token.key.key;
}

Slot take_use(const Slot &token, std::string_view name) {
  return take(record_key(Space::token_use, token.key.scope, name));
}

enum class Spending { consumed, used, expired, unknown };

Spending spend_token(const Slot &token) {
  const StoredRecord &issued = *token.stored;
  Slot use = take_use(token, use_name(token));
  const TimestampTz time = now();
  // A token that may outlast the memory of its intent needs a use of its own as well.
  std::optional<Slot> own_use;
  if (issued.request && issued.expires_at > after(issued.updated_at, kIntentMemory)) {
    own_use = take_use(token, token.key.key);
  }
  // A token's own use expires with it, and says more than "expired" for as long as it is there.
  const StoredRecord *earlier = issued.request || !use.stored ? use.live(time) : &*use.stored;
  if (own_use && own_use->stored) {
    earlier = &*own_use->stored;
  }

  if (earlier == nullptr && token.live() != nullptr) {
    require_visible(issued.written_by);
    const Record until_expiry{.updated_at = time, .expires_at = issued.expires_at};
    save(use, issued.request ? finished_record(kIntentMemory) : until_expiry);
    if (own_use) {
      save(*own_use, until_expiry);
    }
    return Spending::consumed;
  }
  leave(use);
  if (own_use) {
    leave(*own_use);
  }
  if (earlier == nullptr) {
    return Spending::expired;
  }
  await_durable(earlier->written_by);
  return Spending::used;
}

struct TokenOutcome {
  const char *name;
  // The token is a secret, so no message shows it.
  const char *detail;
};

TokenOutcome describe(Spending spending) {
  switch (spending) {
    case Spending::consumed:
      return {"consumed", nullptr};
    case Spending::used:
      return {"used", "The token, or another with the same intent, has been spent."};
    case Spending::expired:
      return {"expired", "The token's ttl has passed."};
    case Spending::unknown:
      break;
  }
  return {"unknown", "No such token is stored for this scope and subject."};
}

}  // namespace

IDEM_FUNCTION(idem_token_issue) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  const std::string_view scope = arguments.identifier(0, "scope");
  const Subject subject = arguments.optional_identifier(1, "subject");
  const std::optional<std::string_view> intent = arguments.optional_identifier(2, "intent");
  Record record = finished_record(arguments.duration(3, "ttl"));
  if (intent) {
    if (!subject) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
              errmsg("intent \"%s\" needs a subject", c_string(*intent)),
              errdetail("Without one, all users would share a single use."),
              errhint("Pass the user or session that the token is for as subject."));
    }
    record.request = token_digest(Named::intent, scope, subject, *intent);
  }
  require_writable("issue a token");

  Digest secret{};
  fill_randomly(secret.bytes.data(), secret.bytes.size());
  const std::string_view token = hex_of(secret);
  // Nobody else can know this key, so there is no one to keep out and nothing to look up.
  Slot slot{.key = token_record_key(scope, subject, token)};
  save(slot, record);
  return text_value(token).value;
}

IDEM_FUNCTION(idem_token_consume) {
  const Arguments arguments{fcinfo};
  const std::optional<Slot> token = presented_token(arguments);
  const bool or_fail = arguments.flag(3, "or_fail");
  require_writable("consume a token");
  Spending spending = Spending::unknown;
  if (token && rechecks_a_win(fcinfo, token->key.digest)) {
    spending = Spending::consumed;
  } else if (token) {
    spending = spend_token(*token);
    note_call(fcinfo, token->key.digest, spending == Spending::consumed);
  }
  const TokenOutcome outcome = describe(spending);
  if (or_fail && spending != Spending::consumed) {
    fail_outcome("idem_token_consume", outcome.name, outcome.detail);
  }
  return text_value(outcome.name).value;
}

IDEM_FUNCTION(idem_token_key) {
  const std::optional<Slot> token = presented_token({fcinfo});
  if (!token || token->live() == nullptr) {
    const TokenOutcome outcome = describe(token ? Spending::expired : Spending::unknown);
    fail_outcome("idem_token_key", outcome.name, outcome.detail,
                 "Pass the scope and subject that the token was issued for, or issue a new one.");
  }
  return CStringGetTextDatum(psprintf("token:%s", c_string(use_name(*token))));
}

}  // namespace idem::keys
