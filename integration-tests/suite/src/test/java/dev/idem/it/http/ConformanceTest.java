package dev.idem.it.http;

import dev.idem.it.rig.Web;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;

@Tag("wide")
class ConformanceTest {

    @Nested
    class TomcatPlain extends Conformance {
        TomcatPlain() {
            super(Web.TOMCAT, "/plain");
        }
    }

    @Nested
    class TomcatMono extends Conformance {
        TomcatMono() {
            super(Web.TOMCAT, "/mono");
        }
    }

    @Nested
    class JettyPlain extends Conformance {
        JettyPlain() {
            super(Web.JETTY, "/plain");
        }
    }

    @Nested
    class JettyFuture extends Conformance {
        JettyFuture() {
            super(Web.JETTY, "/future");
        }
    }

    @Nested
    class NettyPlain extends Conformance {
        NettyPlain() {
            super(Web.NETTY, "/plain");
        }
    }

    @Nested
    class NettyFuture extends Conformance {
        NettyFuture() {
            super(Web.NETTY, "/future");
        }
    }

    @Nested
    class NettyMono extends Conformance {
        NettyMono() {
            super(Web.NETTY, "/mono");
        }
    }
}
