package dev.idem.spring.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.http.TokenIssuer;

/** Gives templates a token for a form, as <code>${&#64;idemTokens.next()}</code>. */
public record FormTokens(TokenIssuer issuer) {

    /** Issues a token to the caller of this thread's request, under the token endpoint's limit. */
    public String next() {
        IncomingServletRequest request =
                requireNonNull(IncomingServletRequest.current(), "This thread serves no request");
        return issuer.issue(request, request.request().getRemoteAddr());
    }
}
