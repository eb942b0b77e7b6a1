package dev.idem.it.http;

import dev.idem.it.rig.Web;
import org.junit.jupiter.api.Nested;

class PageTest {

    @Nested
    class OnTomcat extends PageCases {
        OnTomcat() {
            super(Web.TOMCAT);
        }
    }

    @Nested
    class OnJetty extends PageCases {
        OnJetty() {
            super(Web.JETTY);
        }
    }
}
