public class Left implements java.util.function.LongUnaryOperator {
    public long applyAsLong(long x) {
        for (int i = 0; i < 20_000_000; i++) x = x * x + i;
        return x;
    }
}
