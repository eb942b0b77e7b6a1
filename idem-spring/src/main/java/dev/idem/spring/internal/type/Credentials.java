package dev.idem.spring.internal.type;

import java.util.Set;

/** The types that may hold a password or a token, and so are never stored. */
public final class Credentials {

    private static final Set<String> TYPES = Set.of(
            "java.security.Principal",
            "org.springframework.security.core.AuthenticatedPrincipal",
            "org.springframework.security.core.CredentialsContainer",
            "org.springframework.security.core.context.SecurityContext",
            "org.springframework.security.core.userdetails.UserDetails",
            "org.springframework.security.oauth2.client.OAuth2AuthorizedClient",
            "org.springframework.security.oauth2.client.registration.ClientRegistration",
            "org.springframework.security.oauth2.core.OAuth2Token");

    private Credentials() {}

    public static boolean include(Class<?> type) {
        return Types.isAnyOf(type, TYPES);
    }
}
