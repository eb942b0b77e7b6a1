package dev.idem.rpc;

import com.google.protobuf.Int64Value;
import com.google.protobuf.StringValue;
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
    public void redeem(StringValue coupon, StreamObserver<Int64Value> discount) {
        database.update("insert into redemptions (coupon) values (?)", coupon.getValue());
        discount.onNext(Int64Value.of(500));
        discount.onCompleted();
    }
}
