package dev.idem.rpc.dubbo;

import org.apache.dubbo.config.annotation.DubboReference;

/** The references to the {@link Desk}. */
class Desks {

    @DubboReference(id = "dubboDesk", url = "${stock.url}")
    Desk dubbo;

    @DubboReference(id = "tripleDesk", url = "${triple.url}")
    Desk triple;

    @DubboReference(id = "hastyDesk", url = "${faulty.url}", timeout = 500, retries = 60)
    Desk hasty;

    @DubboReference(
            id = "keyedDesk",
            url = "${stock.url}",
            parameters = {"idempotent", "true"})
    Desk keyed;

    @DubboReference(id = "bareDesk", url = "${stock.url}", filter = "-idem")
    Desk withoutIdem;

    @DubboReference(id = "localDesk", scope = "local")
    Desk local;

    @DubboReference(
            id = "keyedLocalDesk",
            scope = "local",
            parameters = {"idempotent", "true"})
    Desk keyedLocal;

    @DubboReference(
            id = "otherDesk",
            url = "${stock.url}",
            filter = "-idem",
            parameters = {"application", "other"})
    Desk ofOtherApplication;
}
