//! Counting set bits, with vector instructions that a portable build may not assume.

#![allow(unsafe_code)]

pub fn count_ones(bytes: &[u8]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(bytes: &[u8]) -> u64 {
            count(bytes)
        }
        // SAFETY: the processor has the feature.
        return unsafe { with_avx2(bytes) };
    }
    count(bytes)
}

#[inline(always)]
fn count(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let mut total = 0;
    for &word in words {
        total += u64::from(u64::from_ne_bytes(word).count_ones());
    }
    total
        + rest
            .iter()
            .map(|byte| u64::from(byte.count_ones()))
            .sum::<u64>()
}
