package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.http.TokenIssuer;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.servlet.mvc.method.RequestMappingInfo;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/**
 * Issues tokens. It is mapped beside the application's controllers, so that their interceptors and CORS rules apply,
 * and writes its own bytes, so that no response envelope does.
 */
final class TokenEndpoint {

    private final TokenIssuer issuer;

    TokenEndpoint(TokenIssuer issuer) {
        this.issuer = issuer;
    }

    void mapTo(String path, RequestMappingHandlerMapping mappings) {
        RequestMappingInfo route = RequestMappingInfo.paths(path)
                .methods(RequestMethod.GET, RequestMethod.POST)
                .options(mappings.getBuilderConfiguration())
                .build();
        TokenIssuer.requireFree(
                path, mappings.getHandlerMethods().keySet().stream().map(RequestMappingInfo::getDirectPaths));
        mappings.registerMapping(route, this, ClassUtils.getMethod(TokenEndpoint.class, "issue", (Class<?>[]) null));
    }

    public void issue(HttpServletRequest request, HttpServletResponse response) throws IOException {
        ResponseBuffer.send(issuer.respond(new IncomingServletRequest(request), request.getRemoteAddr()), response);
    }
}
