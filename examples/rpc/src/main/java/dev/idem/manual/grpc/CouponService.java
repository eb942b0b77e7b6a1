package dev.idem.manual.grpc;

import dev.idem.manual.grpc.api.Coupon;
import dev.idem.manual.grpc.api.CouponsGrpc;
import dev.idem.manual.grpc.api.Discount;
import dev.idem.spring.Idempotent;
import io.grpc.stub.StreamObserver;
import org.springframework.grpc.server.service.GrpcService;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

@GrpcService
public class CouponService extends CouponsGrpc.CouponsImplBase {

    private final JdbcTemplate database;

    public CouponService(JdbcTemplate database) {
        this.database = database;
    }

    @Override
    @Idempotent
    @Transactional
    public void redeem(Coupon coupon, StreamObserver<Discount> discount) {
        database.update("insert into redemptions (coupon) values (?)", coupon.getCode());
        discount.onNext(Discount.newBuilder().setCents(500).build());
        discount.onCompleted();
    }
}
