package dev.idem.envelope;

import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import org.apache.ibatis.annotations.Mapper;
import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Update;

@Mapper
public interface GiftOrderMapper extends BaseMapper<GiftOrder> {

    @Update("UPDATE gift SET stock = stock - #{quantity} WHERE sku = #{sku} AND stock >= #{quantity}")
    int takeStock(@Param("sku") String sku, @Param("quantity") int quantity);
}
