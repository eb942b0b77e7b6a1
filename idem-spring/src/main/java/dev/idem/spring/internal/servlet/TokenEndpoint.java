package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.http.HttpSettings;
import dev.idem.spring.internal.http.TokenIssuer;
import dev.idem.spring.internal.servlet.io.ServletResponses;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.servlet.mvc.method.RequestMappingInfo;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/**
 * Issues tokens. It is mapped beside the application's controllers, so that their interceptors and CORS rules apply,
 * and writes its own bytes, so that no response envelope does.
 */
record TokenEndpoint(
        TokenIssuer issuer,
        HttpSettings settings,
        @Qualifier("requestMappingHandlerMapping") ObjectProvider<RequestMappingHandlerMapping> mappings)
        implements SmartInitializingSingleton {
    @Override
    public void afterSingletonsInstantiated() {
        RequestMappingHandlerMapping mapping = mappings.getIfAvailable();
        if (mapping != null && !settings.tokenPath().isBlank()) {
            issuer.requireFreePath(
                    mapping.getHandlerMethods().keySet().stream().map(RequestMappingInfo::getDirectPaths));
            RequestMappingInfo route = RequestMappingInfo.paths(settings.tokenPath())
                    .methods(RequestMethod.GET, RequestMethod.POST)
                    .options(mapping.getBuilderConfiguration())
                    .build();
            mapping.registerMapping(route, this, ClassUtils.getMethod(getClass(), "issue", (Class<?>[]) null));
        }
    }

    public void issue(HttpServletRequest request, HttpServletResponse response) throws IOException {
        ServletResponses.send(issuer.respond(new IncomingServletRequest(request), request.getRemoteAddr()), response);
    }
}
