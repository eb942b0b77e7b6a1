package dev.idem.it.rig;

import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import com.baomidou.mybatisplus.spring.MybatisSqlSessionFactoryBean;
import javax.sql.DataSource;
import org.apache.ibatis.session.SqlSessionFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.context.annotation.Bean;

/** Sets MyBatis-Plus up on Boot 4, where the suite does not have its starter. */
@ConditionalOnMissingClass("com.baomidou.mybatisplus.autoconfigure.MybatisPlusAutoConfiguration")
class MyBatisPlus {

    @Bean
    SqlSessionFactory sqlSessionFactory(DataSource dataSource) throws Exception {
        MybatisSqlSessionFactoryBean factory = new MybatisSqlSessionFactoryBean();
        factory.setDataSource(dataSource);
        factory.setGlobalConfig(GlobalConfigUtils.defaults().setBanner(false));
        return factory.getObject();
    }
}
