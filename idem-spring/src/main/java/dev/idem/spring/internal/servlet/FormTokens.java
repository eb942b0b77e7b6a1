package dev.idem.spring.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.idem.spring.internal.http.TokenDesk;

/** Gives templates a token for a form, as <code>${&#64;idemTokens.next()}</code>. */
public final class FormTokens {
    private final TokenDesk desk;

    public FormTokens(TokenDesk desk) {
        this.desk = desk;
    }

    /** Issues a token to the caller of this thread's request, under the token endpoint's limit. */
    public String next() {
        ServletView request = requireNonNull(ServletView.current(), "This thread serves no request");
        return desk.issue(request, request.request().getRemoteAddr());
    }
}
