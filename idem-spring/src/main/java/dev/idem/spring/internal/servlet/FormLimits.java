package dev.idem.spring.internal.servlet;

import dev.idem.spring.internal.http.FormFields;
import jakarta.servlet.http.HttpServletRequest;
import org.jspecify.annotations.Nullable;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.Expression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.http.HttpStatusCode;
import org.springframework.web.server.ResponseStatusException;

/**
 * The container's limits on a form, for {@link KeptForm} to apply in its place. The Servlet API does not tell them, so they
 * are read from the public getters of Tomcat and Jetty, neither of which is on the class path when Idem is compiled.
 */
record FormLimits(Container container, int maxBytes, int maxFields) {

    enum Container {
        /** Ignores a form that is too long, and the values past its limit. The query's values count too. */
        TOMCAT_10,
        /** Refuses what Tomcat 10 ignores. */
        TOMCAT,
        /** Refuses too, and counts only the form's distinct names. */
        JETTY,
        OTHER
    }

    private static final EvaluationContext GETTERS = new StandardEvaluationContext();
    private static final Expression OF_TOMCAT = new SpelExpressionParser()
            .parseExpression(
                    "servletContext.getAttribute('org.apache.catalina.resources').context.parent.parent.service"
                            + ".findConnectors().?[localPort == #root.localPort].![{maxPostSize, maxParameterCount}]");
    private static final Expression OF_JETTY = new SpelExpressionParser()
            .parseExpression("{servletContext.contextHandler}.![{maxFormContentSize, maxFormKeys}]");

    static FormLimits of(HttpServletRequest request) {
        String server = request.getServletContext().getServerInfo();
        if (server.startsWith("jetty")) {
            return of(Container.JETTY, OF_JETTY.getValue(GETTERS, request, int[][].class));
        }
        if (server.startsWith("Apache Tomcat/")) {
            return of(
                    server.contains("/10.") ? Container.TOMCAT_10 : Container.TOMCAT,
                    OF_TOMCAT.getValue(GETTERS, request, int[][].class));
        }
        return of(Container.OTHER, null);
    }

    /** If the container's limits were not found, the defaults of Tomcat 10 apply, and a form over them is refused. */
    private static FormLimits of(Container container, int @Nullable [][] found) {
        return found == null || found.length == 0
                ? new FormLimits(Container.OTHER, 2 << 20, 10_000)
                : new FormLimits(container, unlimitedIfNegative(found[0][0]), unlimitedIfNegative(found[0][1]));
    }

    /**
     * The fields that the container would serve.
     *
     * @param whole false if the container would have dropped some
     */
    record Parsed(FormFields fields, boolean whole) {}

    /** Returns or throws what the container would for a form of more than {@link #maxBytes}. */
    Parsed tooLong() {
        return overLimit(
                FormFields.NONE,
                container == Container.JETTY ? 400 : 413,
                "The form is longer than " + maxBytes + " bytes");
    }

    /** Parses a form that is not too long. Throws where the container would refuse it. */
    Parsed parse(byte[] form, FormFields query) {
        String tooMany = "The form has more than " + maxFields + " fields";
        if (container == Container.JETTY) {
            FormFields fields = FormFields.ofForm(form);
            return fields.bytes().size() > maxFields ? overLimit(fields, 400, tooMany) : new Parsed(fields, true);
        }
        long room = Math.max(0, maxFields - query.valueCount());
        FormFields fields = FormFields.ofForm(form, room + 1);
        return fields.valueCount() > room
                ? overLimit(FormFields.ofForm(form, room), 400, tooMany)
                : new Parsed(fields, true);
    }

    private Parsed overLimit(FormFields firstFields, int status, String reason) {
        if (container != Container.TOMCAT_10) {
            throw new ResponseStatusException(HttpStatusCode.valueOf(status), reason);
        }
        return new Parsed(firstFields, false);
    }

    private static int unlimitedIfNegative(int limit) {
        return limit < 0 ? Integer.MAX_VALUE : limit;
    }
}
