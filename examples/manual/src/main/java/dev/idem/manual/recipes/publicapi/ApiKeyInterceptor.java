package dev.idem.manual.recipes.publicapi;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.Optional;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.web.servlet.HandlerInterceptor;

record ApiKeyInterceptor(JdbcClient jdbc) implements HandlerInterceptor {

    static final String PARTNER = "partner";

    private static final String BEARER = "Bearer ";

    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler)
            throws NoSuchAlgorithmException {
        String header = request.getHeader("Authorization");
        Optional<String> partner = header != null && header.startsWith(BEARER)
                ? ownerOf(header.substring(BEARER.length()))
                : Optional.empty();
        if (partner.isEmpty()) {
            response.setStatus(HttpServletResponse.SC_UNAUTHORIZED);
            response.setHeader("WWW-Authenticate", "Bearer");
            return false;
        }
        request.setAttribute(PARTNER, partner.get());
        return true;
    }

    private Optional<String> ownerOf(String apiKey) throws NoSuchAlgorithmException {
        byte[] hash = MessageDigest.getInstance("SHA-256").digest(apiKey.getBytes(StandardCharsets.UTF_8));
        return jdbc.sql("SELECT partner FROM api_keys WHERE sha256 = ?")
                .param(HexFormat.of().formatHex(hash))
                .query(String.class)
                .optional();
    }
}
