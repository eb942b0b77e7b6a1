package dev.idem.shop.payment;

import static java.util.Objects.requireNonNull;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UnsupportedEncodingException;
import javax.xml.parsers.DocumentBuilder;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.parsers.ParserConfigurationException;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.util.xml.DomUtils;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import org.w3c.dom.Element;
import org.xml.sax.SAXException;
import org.xml.sax.helpers.DefaultHandler;

/**
 * Takes the gateway's notices, which it sends until it reads {@code success}. Anyone can call these handlers, so they
 * have no guard: a forged notice must not reach the order's key.
 */
@RestController
@RequestMapping("/payments/callback")
class PaymentCallbackController {
    private static final int MAX_XML_BYTES = 64 * 1024;

    private final CardGateway gateway;
    private final Payments payments;

    PaymentCallbackController(CardGateway gateway, Payments payments) {
        this.gateway = gateway;
        this.payments = payments;
    }

    @PostMapping(consumes = MediaType.APPLICATION_FORM_URLENCODED_VALUE)
    String form(CardGateway.Notice notice) {
        return accept(notice);
    }

    @PostMapping(consumes = MediaType.APPLICATION_JSON_VALUE)
    String json(@RequestBody CardGateway.Notice notice) {
        return accept(notice);
    }

    @PostMapping(consumes = {MediaType.APPLICATION_XML_VALUE, MediaType.TEXT_XML_VALUE})
    String xml(InputStream body) throws IOException, ParserConfigurationException {
        Element root = parse(body);
        return accept(new CardGateway.Notice(
                DomUtils.getChildElementValueByTagName(root, "orderNo"),
                DomUtils.getChildElementValueByTagName(root, "status"),
                DomUtils.getChildElementValueByTagName(root, "nonce"),
                DomUtils.getChildElementValueByTagName(root, "sign")));
    }

    private String accept(CardGateway.Notice notice) {
        if (!gateway.hasSigned(notice)) {
            throw new ResponseStatusException(
                    HttpStatus.FORBIDDEN, "The notice lacks a field or has a wrong signature");
        }
        if ("PAID".equals(notice.status())) {
            payments.markPaid(requireNonNull(notice.orderNo()), "callback");
        }
        return "success";
    }

    private static Element parse(InputStream body) throws IOException, ParserConfigurationException {
        DocumentBuilderFactory factory = DocumentBuilderFactory.newDefaultInstance();
        // Without a DOCTYPE no entity can be declared, so the sender cannot make the parser read a file or a URL.
        factory.setFeature("http://apache.org/xml/features/disallow-doctype-decl", true);
        DocumentBuilder parser = factory.newDocumentBuilder();
        // The parser's own handler would print the sender's text on the console.
        parser.setErrorHandler(new DefaultHandler());
        try {
            return parser.parse(new ByteArrayInputStream(body.readNBytes(MAX_XML_BYTES)))
                    .getDocumentElement();
        } catch (SAXException | UnsupportedEncodingException e) {
            throw new ResponseStatusException(
                    HttpStatus.BAD_REQUEST, "Send well-formed XML of at most 64 KiB, with no DOCTYPE", e);
        }
    }
}
