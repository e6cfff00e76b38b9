// What a listener and a publisher have in common: a name, a ticket and access rules.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "options.hpp"

FRESHWIRE_BEGIN_NAMESPACE

namespace detail {

template <class Base, class Raw>
class Server : public Base {
public:
    Server(Server&&) noexcept = default;
    Server& operator=(Server&&) noexcept = default;

    /// All that a client needs to connect. Whoever has it gets in, so treat it as a password.
    std::string ticket() const { return text_of(freshwire_ticket, raw()); }

protected:
    template <class Bind>
    Server(Bind bind, const std::string& name, const ListenOptions& options) {
        const auto common = to_c(options);
        const auto advertise = c_strings(options.advertise);
        auto choices = sized<freshwire_listen_options>();
        choices.options = &common;
        choices.service_type = c_string_or_null(options.service_type);
        choices.network = c_string_or_null(options.network);
        choices.identity_file = c_string_or_null(options.identity_file);
        choices.advertise = advertise.data();
        choices.advertise_count = options.advertise.size();
        choices.max_peers = options.max_peers;
        choices.any_user = options.any_user;
        choices.is_public = options.is_public;
        choices.certificate_pem = c_string_or_null(options.certificate_pem);
        choices.key_pem = c_string_or_null(options.key_pem);
        if (options.check_token) {
            check_token_ = std::make_unique<TokenCheck>(options.check_token);
            choices.check_token = admits;
            choices.check_token_context = check_token_.get();
        }
        this->reset(result_of<Raw*>(bind, c_string(name), &choices));
    }

    /// The library may call the token check until the handle is freed.
    ~Server() { this->reset(); }

    Raw* raw() const noexcept { return this->template raw_as<Raw>(); }

private:
    using TokenCheck = decltype(ListenOptions::check_token);

    static std::uint32_t admits(void* context, const char* token) noexcept {
        try {
            return (*static_cast<TokenCheck*>(context))(token);
        } catch (...) {
            return false;
        }
    }

    std::unique_ptr<TokenCheck> check_token_;
};

} // namespace detail

FRESHWIRE_END_NAMESPACE
